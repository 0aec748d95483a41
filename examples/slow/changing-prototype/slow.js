// Each plugin is added to the prototype, which throws away all code that relies on that.
class Cell {
  constructor(value) {
    this.value = value;
  }
  next() {
    return (this.value * 31 + 7) % 1009;
  }
}

function install(name, plugin) {
  Cell.prototype[name] = plugin;
}

function step(cells) { // <- here
  for (let i = 0; i < cells.length; i++) cells[i].value = cells[i].next();
}

const cells = Array.from({ length: 1000 }, (_, i) => new Cell(i));
for (let round = 0; round < 200; round++) {
  install(`plugin${round}`, () => round);
  for (let i = 0; i < 150; i++) step(cells);
}
console.log(cells[1].value);

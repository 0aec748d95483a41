// Plugins are kept in a Map, and the prototype stays as it is.
class Cell {
  constructor(value) {
    this.value = value;
  }
  next() {
    return (this.value * 31 + 7) % 1009;
  }
}

const plugins = new Map();
function install(name, plugin) {
  plugins.set(name, plugin);
}

function step(cells) {
  for (let i = 0; i < cells.length; i++) cells[i].value = cells[i].next();
}

const cells = Array.from({ length: 1000 }, (_, i) => new Cell(i));
for (let round = 0; round < 200; round++) {
  install(`plugin${round}`, () => round);
  for (let i = 0; i < 150; i++) step(cells);
}
console.log(cells[1].value);

// One class has a field for the kind.
class Item {
  constructor(kind, grams) {
    this.kind = kind;
    this.grams = grams;
  }
}

function weigh(items) {
  let sum = 0;
  for (let i = 0; i < items.length; i++) sum += items[i].grams;
  return sum;
}

const KINDS = ['book', 'lamp', 'shoe', 'vase', 'bowl', 'coat'];
const items = Array.from({ length: 1500 }, (_, i) => new Item(KINDS[i % 6], i % 90));
let total = 0;
for (let day = 0; day < 30000; day++) total += weigh(items) % 7;
console.log(total);

// Every item has the same field, but each class gives its objects a shape of their own.
class Item {
  constructor(grams) {
    this.grams = grams;
  }
}
class Book extends Item {}
class Lamp extends Item {}
class Shoe extends Item {}
class Vase extends Item {}
class Bowl extends Item {}
class Coat extends Item {}

function weigh(items) {
  let sum = 0;
  for (let i = 0; i < items.length; i++) sum += items[i].grams; // <- here
  return sum;
}

const KINDS = [Book, Lamp, Shoe, Vase, Bowl, Coat];
const items = Array.from({ length: 1500 }, (_, i) => new KINDS[i % 6](i % 90));
let total = 0;
for (let day = 0; day < 30000; day++) total += weigh(items) % 7;
console.log(total);

// One helper calls every callback, so none of them can be inlined.
const prices = Int32Array.from({ length: 1000 }, (_, i) => (i * 7919) % 500);

function fold(values, combine) {
  let result = 0;
  for (let i = 0; i < values.length; i++) result = combine(result, values[i]); // <- here
  return result;
}

const add = (sum, price) => sum + price;
const larger = (most, price) => (price > most ? price : most);
const countCheap = (count, price) => count + (price < 100 ? 1 : 0);
const folds = [add, larger, countCheap];

function describe() {
  let all = 0;
  for (const combine of folds) all += fold(prices, combine);
  return all;
}

let total = 0;
for (let round = 0; round < 40000; round++) total += describe() % 7;
console.log(total);

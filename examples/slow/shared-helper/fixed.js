// Each use has a loop of its own.
const prices = Int32Array.from({ length: 1000 }, (_, i) => (i * 7919) % 500);

function describe() {
  let [sum, most, count] = [0, 0, 0];
  for (let i = 0; i < prices.length; i++) sum += prices[i];
  for (let i = 0; i < prices.length; i++) most = prices[i] > most ? prices[i] : most;
  for (let i = 0; i < prices.length; i++) count += prices[i] < 100 ? 1 : 0;
  return sum + most + count;
}

let total = 0;
for (let round = 0; round < 40000; round++) total += describe() % 7;
console.log(total);

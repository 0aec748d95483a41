// Reads each row's fields through a list of their names, so one access meets every key.
const rows = Array.from({ length: 1000 }, (_, i) => ({ rent: i, food: i % 50, travel: i % 7, other: 3 }));

const FIELDS = ['rent', 'food', 'travel', 'other'];

function spending() {
  let sum = 0;
  for (const row of rows) for (let i = 0; i < FIELDS.length; i++) sum += row[FIELDS[i]]; // <- here
  return sum;
}

let total = 0;
for (let round = 0; round < 15000; round++) total += spending() % 7;
console.log(total);

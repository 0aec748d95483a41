// Reads each field by its name.
const rows = Array.from({ length: 1000 }, (_, i) => ({ rent: i, food: i % 50, travel: i % 7, other: 3 }));

function spending() {
  let sum = 0;
  for (const row of rows) sum += row.rent + row.food + row.travel + row.other;
  return sum;
}

let total = 0;
for (let round = 0; round < 15000; round++) total += spending() % 7;
console.log(total);

// The rows have no prototype, like those of node:sqlite, so V8 keeps each as a hash table.
function fetchRow(id) {
  const row = Object.create(null);
  row.id = id;
  row.price = id % 90;
  return row;
}

function revenue(rows) {
  let sum = 0;
  for (let i = 0; i < rows.length; i++) sum += rows[i].price; // <- here
  return sum;
}

const rows = Array.from({ length: 1000 }, (_, i) => fetchRow(i));
let total = 0;
for (let day = 0; day < 50000; day++) total += revenue(rows) % 11;
console.log(total);

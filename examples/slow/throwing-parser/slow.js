// Half of the fields are not numbers, and each of those throws.
const fields = Array.from({ length: 1000 }, (_, i) => (i % 2 ? `${i}` : 'n/a'));

function parseField(text) {
  if (text === 'n/a') throw new Error('not a number'); // <- here
  return Number(text);
}

function sum() {
  let result = 0;
  for (const field of fields) {
    try {
      result += parseField(field);
    } catch {}
  }
  return result;
}

let total = 0;
for (let round = 0; round < 250; round++) total += sum();
console.log(total);

// A field that is not a number gives undefined.
const fields = Array.from({ length: 1000 }, (_, i) => (i % 2 ? `${i}` : 'n/a'));

function parseField(text) {
  return text === 'n/a' ? undefined : Number(text);
}

function sum() {
  let result = 0;
  for (const field of fields) result += parseField(field) ?? 0;
  return result;
}

let total = 0;
for (let round = 0; round < 250; round++) total += sum();
console.log(total);

// The rules are data, and one small loop applies them.
const limits = Int32Array.from({ length: 6000 }, (_, i) => i % 1000);
function applyRules(x) {
  for (let i = 0; i < limits.length; i++) if ((x & 1023) > limits[i]) x = (x + i) | 0;
  return x;
}

let x = 1;
for (let i = 0; i < 8000; i++) x = applyRules(x & 1 | 2);
console.log(x);

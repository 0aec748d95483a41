// A generator has written every rule into one function, which is too large to optimize. It is on line 1 of its text.
const rules = Array.from({ length: 6000 }, (_, i) => `if ((x & 1023) > ${i % 1000}) x = (x + ${i}) | 0;`);
const applyRules = (0, eval)(`(function applyRules(x) { ${rules.join(' ')} return x; })`);

let x = 1;
for (let i = 0; i < 8000; i++) x = applyRules(x & 1 | 2);
console.log(x);

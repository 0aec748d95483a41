// `callee` does 60% of `caller`'s work, straight or through `middle`. Both loops are the same chain of
// dependent multiplications, so the share does not hang on how well either is compiled.
function callee(x) {
  for (let i = 0; i < 600; i++) x = Math.imul(Math.imul(x, x), x) + 1 | 0;
  return x;
}
function middle(x) {
  return callee(x) ^ 1;
}
const next = process.argv[2] === 'two-deep' ? middle : callee;
function caller(x) {
  for (let i = 0; i < 400; i++) x = Math.imul(Math.imul(x, x), x) + 1 | 0;
  return next(x);
}

let result = 1;
while (process.cpuUsage().user < 2.5e6) {
  for (let i = 0; i < 5000; i++) result = caller(result);
}

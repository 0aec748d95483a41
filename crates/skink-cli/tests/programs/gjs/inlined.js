// `callee` does 60% of `caller`'s work, straight or through `middle`. Both loops are the same chain of
// dependent multiplications, so the share does not hang on how well either is compiled.
import { repeat } from './clock.js';

const { imul } = Math;
function callee(x, rounds) {
  for (let i = 3 * rounds; i > 0; i--) x = imul(imul(x, x), x) + 1 | 0;
  return x;
}
function middle(x, rounds) {
  return callee(x, rounds) ^ 1;
}
const next = ARGV[0] === 'two-deep' ? middle : callee;
function caller(x, rounds) {
  for (let i = 2 * rounds; i > 0; i--) x = imul(imul(x, x), x) + 1 | 0;
  return next(x, rounds);
}

let result = 1;
function batch(rounds) {
  for (let i = 0; i < 5000; i++) result = caller(result, rounds);
}
// Ion does not inline a function that it first entered in the middle of a loop.
for (let i = 0; i < 20; i++) batch(i && 1);
repeat(() => batch(200), 2500);

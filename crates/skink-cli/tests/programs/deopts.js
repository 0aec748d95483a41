// Needs --allow-natives-syntax. It deoptimizes in the same ways on every run.
function optimize(target, ...args) {
  %PrepareFunctionForOptimization(target);
  target(...args);
  target(...args);
  %OptimizeFunctionOnNextCall(target);
  target(...args);
}

function width(box) {
  return box.width;
}
function area(box) {
  return width(box) * box.height;
}
function add(a, b) {
  return a + b;
}
function item(list, index) {
  return list[index];
}

if (process.argv[2] === 'without-descriptors') {
  try {
    for (;;) require('node:fs').openSync('/dev/null');
  } catch {}
}

%PrepareFunctionForOptimization(width);
for (const box of [{ a: 0, width: 1, height: 2 }, { b: 0, width: 1, height: 2 }, { c: 0, width: 1, height: 2 }]) {
  optimize(area, { width: 1, height: 2 });
  area(box);
}
for (const operand of [2 ** 31 - 1, 0.5, 'text']) {
  optimize(add, 1, 2);
  add(operand, 2);
}
optimize(item, [1, 2], 1);
item([1, 2], 7);

// Each gets samples, so that it can be explained.
for (let i = 0; i < 3e6; i++) area({ width: i, height: 1 });
require('node:fs').writeSync(1, 'done\n');

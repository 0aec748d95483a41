// One function is inlined at two sites, in code that is compiled twice.
function weigh(x) {
  for (let i = 0; i < 20; i++) x = Math.imul(x, 31) ^ (x >>> 7);
  return x;
}
function both(a, b) {
  const first = weigh(a);
  return first ^ weigh(b);
}

%PrepareFunctionForOptimization(weigh);
for (let round = 0; round < 2; round++) {
  %PrepareFunctionForOptimization(both);
  both(1, 2);
  both(3, 4);
  %OptimizeFunctionOnNextCall(both);
  run();
  %DeoptimizeFunction(both);
}

function run() {
  %NeverOptimizeFunction(run);
  for (let i = 0; i < 4e6; i++) both(i, i + 1);
}

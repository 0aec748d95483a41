// Prints the nanoseconds of one call of a warm, recursive `fib`. With `by-hand`, that has probes which keep what
// Skink's do, with performance.now() for a clock.
const { performance } = require('node:perf_hooks');

function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

const [calls, own, total, worst] = [0, 0, 0, 0].map(() => new Float64Array(2));
const [running, last] = [new Int32Array(1), new Float64Array(1)];

function timedFib(n) {
  const caller = running[0], start = performance.now();
  own[caller] += start - last[0];
  last[0] = start;
  calls[1]++;
  running[0] = 1;
  try {
    return n < 2 ? n : timedFib(n - 1) + timedFib(n - 2);
  } finally {
    const end = performance.now();
    own[1] += end - last[0];
    last[0] = end;
    total[1] += end - start;
    worst[1] = Math.max(worst[1], end - start);
    running[0] = caller;
  }
}

const [N, CALLS, LAPS] = [27, 635_621, 12];
const measured = process.argv[2] === 'by-hand' ? timedFib : fib;
const laps = Array.from({ length: LAPS }, () => {
  const start = performance.now();
  measured(N);
  return performance.now() - start;
});
console.log((Math.min(...laps) * 1e6) / CALLS);

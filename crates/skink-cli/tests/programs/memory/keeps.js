// One function keeps what it allocates, and another does not. The argument multiplies the work of the latter.
// Optimized code would blur which function and line allocates, in V8's own heap profile too.
require('node:v8').setFlagsFromString('--no-maglev --no-turbofan --expose-gc');
globalThis.kept = [];

function keeps() {
  kept.push(new Array(4000)); // <- keeps
}

function churns() {
  globalThis.sink = new Array(4000); // <- churns
}

for (let turn = 0; turn < 1000; turn++) {
  keeps();
  for (let count = 0; count < 5 * (process.argv[2] ?? 1); count++) churns();
}
// Until a major collection, promoted garbage counts as live.
require('node:vm').runInNewContext('gc')();

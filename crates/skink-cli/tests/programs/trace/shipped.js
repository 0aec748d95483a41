// Functions whose source runs elsewhere: where there are no probes, in a worker, and in a file of another process.
const { execFileSync } = require('node:child_process');
const { writeFileSync } = require('node:fs');
const vm = require('node:vm');
const { Worker } = require('node:worker_threads');

function square(x) { try { null.x; } catch { return [x].map((y) => y * y)[0]; } }
async function later(x) { for await (const y of (function* () { yield x; })()) return await y; }
class Shape { area() { return 6; } }

(async () => {
  console.log(vm.runInNewContext(`(${square})(2)`), await vm.runInNewContext(`(${later})(5)`));
  console.log(vm.runInNewContext(`new (${Shape})().area()`));
  writeFileSync('written.js', `console.log((${square})(3))`);
  process.stdout.write(execFileSync(process.execPath, ['written.js']));
  new Worker(`console.log((${square})(4))`, { eval: true });
})();

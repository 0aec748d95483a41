// Once told to, compiles far more code than the ring holds. Then, told again, runs old and new code.
const fs = require('node:fs');
const step = (message) => (console.log(message), fs.readSync(0, Buffer.alloc(1)));
const make = (name) => new Function(`return function ${name}(n) { let x = 0; while (n--) x = (x + n) % 7; return x }`)();
function run(work) {
  for (const end = process.cpuUsage().user + 300e3; process.cpuUsage().user < end; ) work(1e6);
}

let before = Array.from({ length: 3000 }, (_, i) => make(`dropped${i}`));
before.forEach((work) => work(1));
step('ready');
for (let i = 0; i < 3000; i++) make(`filler${'_'.repeat(4000)}${i}`)(1);
before = null;
for (let i = 0; i < 4; i++) gc();
const lost = Array.from({ length: 3000 }, (_, i) => make(`lost${i}`));
lost.forEach((work) => work(1));
step('flooded');
run(make('afterTheGap'));
run((n) => lost.forEach((work) => work(n / 3000 | 0)));
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500);
run(make('afterRecovery'));

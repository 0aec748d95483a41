// Once told to, runs more new code than the ring has room to describe. Then, told again, runs that code and newer code.
const fs = require('node:fs');
const step = (message) => (console.log(message), fs.readSync(0, Buffer.alloc(1)));
const make = (name) => new Function(`return function ${name}(n) { let x = 0; while (n--) x = (x + n) % 7; return x }`)();
function run(work) {
  for (const end = process.cpuUsage().user + 300e3; process.cpuUsage().user < end; ) work(1e5);
}

step('ready');
for (let i = 0; i < 1500; i++) make(`filler${'_'.repeat(4000)}${i}`)(3e4);
const duringTheGap = make(`duringTheGap${'_'.repeat(4000)}`);
run(duringTheGap);
step('flooded');
run(duringTheGap);
run(make('afterTheGap'));

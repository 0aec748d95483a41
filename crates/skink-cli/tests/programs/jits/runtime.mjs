// Runs under Deno and Bun. It prints every variable through which Skink could have turned on their files.
import { execSync } from 'node:child_process';
function leaf(x) {
  for (let i = 0; i < 1000; i++) x = (Math.imul(x, 31) + 7) | 0;
  return x;
}

const cpuMs = () => process.cpuUsage().user / 1000;

function outer() {
  let x = 1;
  for (const end = cpuMs() + 500; cpuMs() < end; ) {
    for (let i = 0; i < 100; i++) x = leaf(x);
  }
  return x;
}

outer();
const isSwitch = (name) => /^(DENO_V8|BUN_JSC)/.test(name);
console.log(JSON.stringify([...Object.keys(process.env).filter(isSwitch), process.env.DENO_V8_FLAGS]));
const ofChild = execSync('env; ls -l /proc/self/fd').toString();
if (ofChild.includes('skink-jit')) throw new Error(`A child has inherited the switch or the file: ${ofChild}`);

// CommonJS and ES modules, in workers and children, which all call `shared` and show what they can see of the tracer.
const { execFileSync, fork } = require('node:child_process');
const { once } = require('node:events');
const { writeFileSync, mkdirSync } = require('node:fs');
const { Worker, SHARE_ENV } = require('node:worker_threads');

mkdirSync('node_modules/left', { recursive: true });
writeFileSync('node_modules/left/index.js', 'exports.pad = function pad() {};');
writeFileSync('shared.cjs', `exports.shared = function shared() {}; exports.cache = typeof require.cache;
  exports.seen = () => JSON.stringify([process.env.NODE_OPTIONS, process.execArgv, Object.getOwnPropertyNames(globalThis).filter((name) => /skink/i.test(name))]);`);
writeFileSync('common.cjs', `const { shared, seen } = require('./shared.cjs'); shared(); require('fs').writeSync(1, seen() + '\\n');`);
writeFileSync('cycle.mjs', `import { hoisted } from './module.mjs'; hoisted();`);
writeFileSync('module.mjs', `import { shared, cache } from './shared.cjs'; import './cycle.mjs'; import { writeSync } from 'fs';
  export function hoisted() { shared(); } export default function () {} await null; hoisted(); writeSync(1, cache + '\\n');`);
writeFileSync('throws.mjs', 'const value = null.x;');
writeFileSync('throws.cjs', 'const value = null.x;');
writeFileSync('empty.cjs', '');
writeFileSync('empty.mjs', '// nothing');

function afterThrow() {}
function onTimer() {}

async function main() {
  require('left').pad();
  require(`${process.cwd()}/empty.cjs`);
  await import(`${process.cwd()}/empty.mjs`);
  try { require(`${process.cwd()}/throws.cjs`); } catch { afterThrow(); }
  await import(`${process.cwd()}/throws.mjs`).catch(String);
  setImmediate(onTimer);
  for (const options of [{}, { execArgv: [] }, { env: {} }, { env: process.env }, { env: SHARE_ENV, execArgv: ['--no-warnings'] }]) {
    await once(new Worker('./common.cjs', options), 'exit');
  }
  await once(new Worker('./module.mjs'), 'exit');
  await once(fork('common.cjs'), 'exit');
  execFileSync(process.execPath, ['common.cjs'], { env: { NODE_OPTIONS: '--no-warnings' }, stdio: 'inherit' });
  execFileSync('sh', ['-c', `"${process.execPath}" module.mjs`], { stdio: 'inherit' });
}
module.paths.push(`${process.cwd()}/node_modules`);
main();

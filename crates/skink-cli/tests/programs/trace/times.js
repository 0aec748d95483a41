// Functions that take known times, by the clock. It ends in mid-call.
const now = globalThis.process ? () => performance.now() : () => imports.gi.GLib.get_monotonic_time() / 1000;
const exit = globalThis.process ? process.exit : imports.system.exit;
const took = {};

function untracedSpin(name, ms) {
  const start = now();
  while (now() - start < ms);
  (took[name] ??= []).push(now() - start);
}
function inner(ms) { untracedSpin('inner', ms); }
function outer() { untracedSpin('outer', 20); inner(10); inner(30); }
function* slowGenerator() { untracedSpin('slowGenerator', 10); yield; untracedSpin('slowGenerator', 10); }
async function sleeper() { untracedSpin('sleeper', 10); await null; untracedSpin('sleeper', 10); }
function meanwhile() { untracedSpin('meanwhile', 100); }
function leaving() { untracedSpin('leaving', 20); (globalThis.print ?? console.log)(JSON.stringify(took)); exit(3); }
function last() { leaving(); }

outer();
const generator = slowGenerator();
generator.next();
sleeper().then(last);
meanwhile();
generator.next();

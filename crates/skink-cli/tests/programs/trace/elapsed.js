// Async functions that wait. It prints, for each, the time of every call as measured inside it and around it.
const now = globalThis.process ? () => performance.now() : () => imports.gi.GLib.get_monotonic_time() / 1000;
const [inside, around] = [{}, {}];

function untracedWait(name, ms) {
  const start = now();
  return new Promise((resolve) => setTimeout(resolve, ms)).then(() => (inside[name] ??= []).push(now() - start));
}
async function untracedTime(name, work) {
  const start = now();
  await work().catch(() => {});
  (around[name] ??= []).push(now() - start);
}

async function waits(ms) { await untracedWait('waits', ms); }
const rejects = async () => { await untracedWait('rejects', 30).then(() => null.x); };
async function* streams() { yield 1; await untracedWait('streams', 30); yield 2; }
async function hangs() { await new Promise(() => {}); }
function* counts() { yield 1; }

hangs();
[...counts()];
await Promise.all([
  ...[200, 100, 200].map((ms) => untracedTime('waits', () => waits(ms))),
  untracedTime('rejects', rejects),
  untracedTime('streams', async () => { for await (const _ of streams()); }),
]);
(globalThis.print ?? console.log)(JSON.stringify({ inside, around }));

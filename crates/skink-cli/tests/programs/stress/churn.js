// Makes, runs, deoptimizes and drops generation after generation of code, from a seed. In generation G,
// only gG_fN calls gG_f(2N+1) and gG_f(2N+2), so any other pair in a stack is a profiler's mistake.
// Its arguments are the seed and the milliseconds to run for. Short-lived workers do the same beside the main thread.
const { Worker, workerData } = require('node:worker_threads');
const job = workerData ?? { seed: Number(process.argv[2]), ms: Number(process.argv[3]), generation: 0 };
let seed = job.seed;
const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const FUNCTIONS = 15;
const BODIES = [
  'for (let i = 0; i < 20; i++) x = (x * 3 + i) | 0;',
  'x += shapes[x & 7].value;',
  'x += table.get(keys[x & 7]);',
  'x += keys[x & 7] === keys[1] + "" ? 1 : 2;',
  'x += [x, 1, 2].length + { x }.x % 2;',
  'x += Math.floor(Math.sin(x) * 2);',
  'try { if (x % 50 === 0) throw x; } catch { x++; }',
];
globalThis.keys = Array.from({ length: 8 }, (_, i) => `key${i}`);
globalThis.table = new Map(keys.map((key, i) => [key, i]));
globalThis.shapes = keys.map((key) => ({ [key]: 0, value: 1 }));

function generate(generation) {
  const name = (index) => `g${generation}_f${index}`;
  const call = (index) => (index < FUNCTIONS ? `x = ${name(index)}(x);` : '');
  const define = (_, i) => `function ${name(i)}(x) { ${BODIES[random(BODIES.length)]} ${call(2 * i + 1)} ${call(2 * i + 2)} return x % 1000; }`;
  return new Function(`${Array.from({ length: FUNCTIONS }, define).join('\n')}\nreturn ${name(0)};`)();
}

let workers = 0;
let running = false;
// Every other worker is terminated in the middle of its work.
function startWorker() {
  const worker = new Worker(__filename, { workerData: { seed: 1 + random(1e6), ms: 150, generation: ++workers * 1e5 } });
  running = true;
  worker.on('exit', () => (running = false));
  if (workers % 2 === 0) setTimeout(() => worker.terminate(), random(200));
}

(async () => {
  const alive = [];
  for (let generation = job.generation, end = Date.now() + job.ms; Date.now() < end; generation++) {
    alive[random(4)] = generate(generation);
    alive.forEach(function driver(root) {
      for (let i = random(6000); i > 0; i--) root(i % 1500 ? i : i + 0.5);
    });
    if (generation % 3 === 0) gc();
    if (!workerData && !running) startWorker();
    await new Promise(setImmediate);
  }
})();

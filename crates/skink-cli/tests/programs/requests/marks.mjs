// Names events in each of the ways that Node.js has, on two threads.
import { performance as imported } from 'node:perf_hooks';
import { Worker, isMainThread } from 'node:worker_threads';

const wait = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const where = isMainThread ? 'main' : 'worker';
console.time(`timer in ${where}`);
imported.mark(`mark in ${where}`);
wait(50);
performance.measure(`measure in ${where}`, `mark in ${where}`);
performance.clearMarks();
performance.clearMeasures();
console.timeEnd(`timer in ${where}`);
if (isMainThread) new Worker(new URL(import.meta.url));

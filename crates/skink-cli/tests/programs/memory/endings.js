// Allocates in a worker and a child, and ends each in another way.
const { fork } = require('node:child_process');
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');

const queue = [];
function allocate() {
  // V8 moves the start of such an array as it is shifted, unless its allocations are being sampled.
  for (let i = 0; i < 1500; i++) {
    const items = new Array(2000).fill(i);
    while (items.length > 1990) items.shift();
    queue.push(items, Buffer.alloc(16000));
    if (queue.length > 1000) queue.splice(0, 2);
  }
}
const place = { worker() { allocate(); }, child() { allocate(); }, main() { allocate(); } };

if (!isMainThread) {
  place.worker();
  if (workerData === 'exit') process.exit();
  if (workerData === 'terminate') for (parentPort.postMessage(0); ; ) allocate();
} else if (process.send) {
  place.child();
  process.exit();
} else {
  for (const ending of ['return', 'exit', 'terminate']) {
    const worker = new Worker(__filename, { workerData: ending }).on('message', () => worker.terminate());
  }
  fork(__filename);
  place.main();
  // The program takes the profiler over, and ends it.
  const session = new (require('node:inspector').Session)();
  session.connect();
  if (process.argv[2] === 'inspect') for (const method of ['startSampling', 'stopSampling']) session.post(`HeapProfiler.${method}`);
  session.disconnect();
  place.main();
}

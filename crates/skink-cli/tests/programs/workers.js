const { Worker, isMainThread } = require('node:worker_threads');

function inWorker() {
  let x = 0;
  for (let i = 0; i < 1e8; i++) x = (x + i) % 7;
  return x;
}
if (isMainThread) setTimeout(() => [0, 1].forEach(() => new Worker(__filename)), 100);
else inWorker();

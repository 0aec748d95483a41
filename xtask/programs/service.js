// An HTTP service that is its own client. With `churning`, it also never stops making code, threads and processes.
const { execFile } = require('node:child_process');
const http = require('node:http');
const { Worker } = require('node:worker_threads');

const orders = () => Array.from({ length: 300 }, (_, id) => ({ id, total: Math.random() }));
const server = http.createServer((_, response) => response.end(JSON.stringify(orders())));
server.listen(0, '127.0.0.1', () => {
  setInterval(() => http.get({ host: '127.0.0.1', port: server.address().port }, (response) => response.resume()), 20);
  console.log(`${process.pid} ${server.address().port}`);
});

if (process.argv[2] === 'churning') {
  let made = 0;
  setInterval(() => {
    for (let i = 0; i < 20; i++) new Function('n', `let sum = ${made++}; while (n--) sum += n % 7; return sum`)(2000);
  }, 20);
  setInterval(() => new Worker('JSON.stringify(process.versions)', { eval: true }), 500);
  setInterval(() => execFile('sh', ['-c', 'kill -9 $$'], () => {}), 50);
}
process.stdin.on('end', () => process.exit()).resume();

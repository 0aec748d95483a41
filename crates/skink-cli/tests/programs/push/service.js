// A service that is its own client, and runs until its input has closed and it has done enough work to be sampled.
// Each word that ends in "-secret" must stay on the machine.
const http = require('node:http');

process.title = 'title-secret';
const kept = [];
const text = 'ab'.repeat(20_000);

function work() {
  for (let i = 0; i < 20; i++) kept.push(new Array(4000).fill(/(?:a|b)c|pattern-secret/.test(text) && 'source-secret'));
}
function atShutdown() {
  for (const end = process.cpuUsage().user + 100e3; process.cpuUsage().user < end; ) for (let i = 0; i < 1e5; i++);
}

let isStopping = false;
process.stdin.resume().on('end', () => (isStopping = true));

const server = http.createServer((_, response) => response.end(work())).listen(0, '127.0.0.1', function next() {
  if (isStopping && kept.length >= 400) {
    atShutdown();
    process.exit(3);
  }
  const { port } = server.address();
  http.get({ host: '127.0.0.1', port, path: '/item/7' }, (reply) => reply.resume().on('end', () => setTimeout(next, 20)));
});

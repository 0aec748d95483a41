// An HTTP service with a worker, and a child that keeps it under load. It answers each line of its input with what it has seen since
// the last, and ends with its input.
const { fork } = require('node:child_process');
const http = require('node:http');
const { Worker, isMainThread } = require('node:worker_threads');

function work(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (Math.imul(sum, 31) + i) | 0;
  return sum;
}

function inHandler(request, response) {
  const rows = new Array(20000).fill(request.url); // <- allocates
  response.end(String(work(20000) + rows.length));
}

function inWorker() {
  work(1000000);
}

async function inChild(port) {
  const agent = new http.Agent({ keepAlive: true });
  const counts = { requests: 0, failures: 0 };
  process.on('message', () => process.send(counts)).on('disconnect', () => process.exit());
  for (;;) {
    const body = await new Promise((resolve) => {
      const request = http.get({ host: '127.0.0.1', port, agent }, (response) => response.on('data', resolve));
      request.on('error', resolve);
    });
    counts[String(body) === String(work(20000) + 20000) ? 'requests' : 'failures']++;
    if (counts.requests === 300) process.send('warm');
    if (counts.requests % 4 === 0) await new Promise((resolve) => setTimeout(resolve, 1));
  }
}

if (!isMainThread) {
  setInterval(inWorker, 10);
} else if (process.argv[2]) {
  inChild(Number(process.argv[2]));
} else {
  const server = http.createServer(inHandler).listen(0, '127.0.0.1', () => {
    new Worker(__filename);
    let [last, longestStallMs] = [performance.now(), 0];
    setInterval(() => {
      longestStallMs = Math.max(longestStallMs, performance.now() - last);
      last = performance.now();
    }, 1);
    const child = fork(__filename, [server.address().port]).on('message', (counts) => {
      console.log(counts === 'warm' ? `ready ${process.pid}` : JSON.stringify({ ...counts, longestStallMs }));
      longestStallMs = 0;
    });
    process.stdin.on('data', () => child.send('counts')).on('end', () => process.exit());
  });
}

// Sorts the prices once.
const { fork } = require('node:child_process');
const http = require('node:http');

const prices = Array.from({ length: 2000 }, (_, id) => (id * 7919) % 10007);

function rank() {
  const places = new Map(prices.toSorted((one, other) => other - one).map((price, place) => [price, place]));
  return prices.map((price) => places.get(price));
}

const server = http.createServer((request, response) => response.end(request.url === '/rank' ? `${rank()[1]}` : 'ok'));

// The load comes from a second process: 30 rankings, while other clients keep asking for the status.
function serve() {
  server.listen(0, '127.0.0.1', () => fork(__filename, [server.address().port]).on('exit', () => process.exit()));
}

async function load(port) {
  const get = (path) => new Promise((done) => http.get({ host: '127.0.0.1', port, path }, (reply) => reply.resume().on('end', done)));
  let [longest, isDone] = [0, false];
  const poll = async () => {
    for (let start = performance.now(); !isDone; start = performance.now()) {
      await get('/status');
      longest = Math.max(longest, performance.now() - start);
    }
  };
  await get('/status');
  const polling = Array.from({ length: 6 }, poll);
  for (let i = 0; i < 30; i++) await get('/rank');
  isDone = true;
  await Promise.all(polling);
  console.log(`longest wait for the status: ${longest.toFixed(1)} ms`);
}

if (process.send) load(process.argv[2]).then(() => process.exit());
else serve();

// Two routes share a helper after an await, with work of 3 to 1. A request's functions also show whether its number is even.
const { AsyncLocalStorage } = require('node:async_hooks');
const { setTimeout: sleep } = require('node:timers/promises');
const { run } = require('./harness');

const storage = new AsyncLocalStorage();
let [arrivals, sink] = [0, 0];

function burn(units) { for (let i = 0; i < units * 4e5; i++) sink = (sink + i) | 0; }
function even(units) { burn(units); }
function odd(units) { burn(units); }

async function shared(units, number) {
  await sleep(number % 3);
  await Promise.all([0, new Promise(setImmediate)]);
  (number % 2 ? odd : even)(units);
}

const server = require('node:http').createServer((request, response) => {
  const number = ++arrivals;
  if (request.url === '/upload') {
    return void request.resume().on('end', function onBody() {
      (number % 2 ? odd : even)(8);
      response.end('stored');
    });
  }
  storage.run(number, async () => {
    await shared(request.url.startsWith('/heavy/') ? 3 : request.url.startsWith('/light') ? 1 : 0, number);
    response.end(String(storage.getStore() === number));
  });
});
const count = Number(process.argv[2]);
run(server, [
  { path: '/heavy/carol' + 'ine?token=hunt' + 'er2', count, connections: 12 },
  { path: '/light', count, connections: 12 },
  { path: '/upload', method: 'POST', body: 'x', count: 10 },
]);

// Each route spends its time on one thing. The argument lists the routes that are requested at once.
const { execFileSync } = require('node:child_process');
const { pbkdf2, randomBytes } = require('node:crypto');
const http = require('node:http');
const { setTimeout: sleep } = require('node:timers/promises');
const harness = require('./harness');

const gzip = require('node:util').promisify(require('node:zlib').gzip);
// A client that awaits its connection before each call, and one with a loop of its own.
const library = require('node:vm').runInThisContext(
  `(sleep) => ({ async query() { await null; await sleep(15); }, async retry() { for (let i = 0; i < 6; i++) await sleep(10); } })`,
  { filename: '/app/node_modules/client/index.js' },
)(sleep);

const routes = {
  '/own': () => harness.spin(30),
  '/quick': () => {},
  '/timers': async () => {
    const timeout = setTimeout(() => {}, 1000);
    for (let i = 0; i < 6; i++) await sleep(10); // <- timers
    clearTimeout(timeout);
  },
  '/together': () => Promise.all(Array.from({ length: 6 }, () => sleep(30))),
  '/pool': () => new Promise((done) => pbkdf2('a', 'b', 60000, 32, 'sha512', done)),
  '/fetch': async () => {
    setTimeout(() => {}, 60).unref();
    for (let i = 0; i < 5; i++) await (await fetch(harness.backend)).text(); // <- fetch
  },
  '/get': async () => {
    for (let i = 0; i < 5; i++) await new Promise((done) => http.get(harness.backend, (reply) => reply.resume().on('end', done))); // <- get
  },
  '/library': async () => {
    for (let i = 0; i < 5; i++) await library.query(); // <- library
  },
  '/inside': async () => void (await library.retry(), await gzip(randomBytes(3e5))),
  '/blocked': () => void execFileSync('sleep', ['0.1']),
  '/hangs': () => new Promise(() => {}),
};
const server = http.createServer(async (request, response) => {
  await routes[request.url]();
  response.end();
});
const step = (path) => ({ path, count: { '/hangs': 1, '/quick': 20 }[path] ?? 8, abort: path === '/hangs' });
harness.run(server, process.argv.slice(2).map(step));

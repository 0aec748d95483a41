// Hashes one password at a time, which leaves threads of the pool for the files.
const { fork } = require('node:child_process');
const crypto = require('node:crypto');
const fs = require('node:fs');
const http = require('node:http');

let lastLogin = Promise.resolve();

function login(request, response) {
  const hash = (done) => crypto.pbkdf2('password', 'salt', 40000, 32, 'sha512', (error, key) => done(response.end(key)));
  lastLogin = lastLogin.then(() => new Promise(hash));
}

function file(request, response) {
  fs.stat(__filename, (error, status) => response.end(`${status.size}`));
}

const server = http.createServer((request, response) => (request.url === '/login' ? login : file)(request, response));

// The load comes from a second process: 24 logins at once, while other clients keep asking for a file.
function serve() {
  server.listen(0, '127.0.0.1', () => fork(__filename, [server.address().port]).on('exit', () => process.exit()));
}

async function load(port) {
  const get = (path) => new Promise((done) => http.get({ host: '127.0.0.1', port, path }, (reply) => reply.resume().on('end', done)));
  let [longest, isDone] = [0, false];
  const poll = async () => {
    for (let start = performance.now(); !isDone; start = performance.now()) {
      await get('/file');
      longest = Math.max(longest, performance.now() - start);
    }
  };
  await get('/file');
  const polling = Array.from({ length: 6 }, poll);
  await Promise.all(Array.from({ length: 24 }, () => get('/login')));
  isDone = true;
  await Promise.all(polling);
  console.log(`longest wait for the file: ${longest.toFixed(1)} ms`);
}

if (process.send) load(process.argv[2]).then(() => process.exit());
else serve();

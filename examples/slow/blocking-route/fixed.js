// Hashes the password on another thread.
const crypto = require('node:crypto');
const http = require('node:http');

function status(request, response) {
  response.end('ok');
}

function login(request, response) {
  crypto.pbkdf2('password', 'salt', 200000, 32, 'sha512', (error, hash) => response.end(hash));
}

const server = http.createServer((request, response) => (request.url === '/login' ? login : status)(request, response));

// The load comes from this process too: ten logins, while another client keeps asking for the status.
server.listen(0, '127.0.0.1', async () => {
  const get = (path) => new Promise((done) => http.get({ host: '127.0.0.1', port: server.address().port, path }, (reply) => reply.resume().on('end', done)));
  let [longest, isDone] = [0, false];
  const poll = async () => {
    for (let start = performance.now(); !isDone; start = performance.now()) {
      await get('/status');
      longest = Math.max(longest, performance.now() - start);
      await new Promise((done) => setTimeout(done, 2));
    }
  };
  await get('/status');
  const polling = poll();
  for (let i = 0; i < 10; i++) await get('/login');
  isDone = true;
  await polling;
  console.log(`longest wait for the status: ${longest.toFixed(1)} ms`);
  server.close();
  server.closeAllConnections();
});

// Serves a plan of requests from a client in another process, and prints what that client saw.
// A plan is a list of { path, count, connections, method, body, abort }.
const { fork } = require('node:child_process');
const http = require('node:http');

/** Uses this much CPU time, whatever else the machine is doing. */
exports.spin = function spin(ms) {
  const used = () => { const { user, system } = process.cpuUsage(); return (user + system) / 1000; };
  for (const end = used() + ms; used() < end; ) for (let i = 0; i < 1e5; i++);
};

exports.run = (server, plan) => {
  const start = () => {
    const client = fork(__filename, [server.address().port], { env: { ...process.env, PLAN: JSON.stringify(plan) } });
    client.on('message', (port) => (exports.backend = `http://127.0.0.1:${port}/`));
    client.on('exit', (status) => process.exit(status));
  };
  if (server.listening) start();
  else server.listen(0, '127.0.0.1', start);
};

async function client(port, plan) {
  const backend = http.createServer((_, response) => setTimeout(() => response.end('far'), 20)).listen(0, '127.0.0.1');
  await new Promise((done) => backend.on('listening', done));
  await new Promise((done) => process.send(backend.address().port, () => setTimeout(done, 50)));
  const agent = new http.Agent({ keepAlive: true });
  const once = ({ path, method, body, abort }) => new Promise((done, fail) => {
    const request = http.request({ host: '127.0.0.1', port, path, method, agent }, async (reply) => {
      let text = '';
      for await (const part of reply) text += part;
      done(`${reply.statusCode} ${text}`);
    });
    request.on('error', abort ? () => setTimeout(done, 50, 'aborted') : fail);
    if (abort) request.on('finish', () => setTimeout(() => request.destroy(), 100));
    // The body follows in a packet of its own.
    if (body) request.flushHeaders();
    setTimeout(() => request.end(body), body ? 5 : 0);
  });
  const seen = await Promise.all(plan.map(async (step) => {
    const answers = new Set();
    let left = step.count ?? 1;
    await Promise.all(Array.from({ length: step.connections ?? 1 }, async () => {
      while (left-- > 0) answers.add(await once(step));
    }));
    return [step.path, [...answers].sort()];
  }));
  console.log(JSON.stringify(Object.fromEntries(seen)));
  process.exit();
}

if (require.main === module) client(process.argv[2], JSON.parse(process.env.PLAN));

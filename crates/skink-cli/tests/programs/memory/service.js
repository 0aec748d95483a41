// A service that allocates in each of its turns. The argument says which function runs, besides one that only churns.
const net = require('node:net');

const [kept, cache] = [[], new Map()];
Object.assign(globalThis, { kept, cache });
let sink;
const work = {
  leaks() { kept.push(new Array(8000).fill(0.5)); }, // <- leaks
  leaksBuffers() { kept.push(Buffer.alloc(64000)); }, // <- leaksBuffers
  caches(turn) { cache.set(turn, new Array(8000).fill(0.5)); cache.delete(turn - 200); },
  cachesBuffers(turn) { cache.set(turn, Buffer.alloc(64000)); cache.delete(turn - 200); },
  warmsUp(turn) { if (turn < 300) kept.push(new Array(8000).fill(0.5)); },
}[process.argv[2]];
function churns() { for (let i = 0; i < 40; i++) sink = new Array(2000).fill(i); } // <- churns

const server = net.createServer().listen(0, '127.0.0.1', async () => {
  for (let turn = 0; turn < Number(process.argv[3] ?? 1200); turn++) {
    work(turn);
    churns();
    if (turn % 150 === 149) globalThis.gc?.();
    await new Promise(setImmediate);
  }
  console.log(JSON.stringify(process.memoryUsage()));
  server.close();
});

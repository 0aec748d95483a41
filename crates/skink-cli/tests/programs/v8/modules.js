// Two WebAssembly modules without names, each with a function 0, and a third in which V8 may inline `inner` into `outer`.
// With an argument, it instead runs ten modules of one size, each of which is freed before the next is made.
const sized = (bytes) => [bytes.length, ...bytes];
const text = (name) => sized([...Buffer.from(name)]);
const countDown = (step) => [0, 3, 64, 32, 0, 65, step, 107, 34, 0, 13, 0, 11, 11];
const callFirst = [0, 32, 0, 16, 0, 11];

// Returns the last of the functions, each of which takes one integer.
function instantiate(bodies, names = []) {
  const types = [1, ...sized([1, 96, 1, 127, 0]), 3, ...sized(sized(bodies.map(() => 0)))];
  const exports = [7, ...sized([1, ...text('last'), 0, bodies.length - 1])];
  const code = [10, ...sized([bodies.length, ...bodies.flatMap(sized)])];
  const nameMap = [names.length, ...names.flatMap((name, index) => [index, ...text(name)])];
  const bytes = [0, 97, 115, 109, 1, 0, 0, 0, ...types, ...exports, ...code, 0, ...sized([...text('name'), 1, ...sized(nameMap)])];
  return new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.from(bytes))).exports.last;
}

function keepBusy(work, ms) {
  for (const end = process.cpuUsage().user + ms * 1000; process.cpuUsage().user < end; ) work();
}

async function oneAfterAnother() {
  for (let step = 1; step <= 10; step++) {
    (() => {
      const count = instantiate([countDown(step)]);
      keepBusy(() => count(step * 1e5), 40);
    })();
    for (let i = 0; i < 2; i++) await new Promise(setImmediate).then(gc);
  }
}

function sideBySide() {
  const [one, two] = [instantiate([countDown(1)]), instantiate([countDown(2)])];
  const outer = instantiate([countDown(1), callFirst], ['inner', 'outer']);
  keepBusy(() => one(1e6), 100);
  keepBusy(() => two(2e6), 100);
  keepBusy(() => { for (let i = 0; i < 1000; i++) outer(1000); }, 400);
}

process.argv[2] ? oneAfterAnother() : sideBySide();

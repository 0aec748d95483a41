// A little of everything that SpiderMonkey runs.
import System from 'system';
import { repeat } from './clock.js';

function matches() {
  return /^(a|b)*c,é$/.test('ab'.repeat(20000));
}
function joins() {
  return Array.from({ length: 20000 }, Math.random).join();
}
const kept = [];
function allocates() {
  for (let i = 0; i < 300000; i++) kept[i % 2000] = { i };
}
function collects() {
  System.gc();
}
function compiles() {
  return (0, eval)(`${Math.random()}` + '+Math.sin(1)'.repeat(2000));
}

const text = (string) => [string.length, ...Array.from(string, (letter) => letter.charCodeAt(0))];
const section = (id, ...bytes) => [id, bytes.length, ...bytes];
const module = new WebAssembly.Module(new Uint8Array([
  0, 97, 115, 109, 1, 0, 0, 0,
  ...section(1, 1, 96, 1, 127, 0), // one type: (i32) -> ()
  ...section(2, 1, ...text('js'), ...text('back'), 0, 0),
  ...section(3, 3, 0, 0, 0),
  ...section(7, 2, ...text('outer'), 0, 2, ...text('traps'), 0, 3),
  ...section(10, 3,
    14, 0, 3, 64, 32, 0, 65, 1, 107, 34, 0, 13, 0, 11, 11, // spin: loop while --n
    10, 0, 32, 0, 16, 1, 32, 0, 16, 0, 11, // outer: spin(n); back(n)
    3, 0, 0, 11), // traps: unreachable
  ...section(0, ...text('name'), ...section(1, 2, 1, ...text('spin'), 2, ...text('outer'))),
]));
const instantiate = (back) => new WebAssembly.Instance(module, { js: { back } }).exports;
const wasm = instantiate(function calledByWasm(n) {
  let x = 0;
  while (n--) x = (x + n) % 7;
});
function callsWasm() {
  wasm.outer(2000000);
}
// The engine reads a module's names under a lock that instantiating it takes too.
const nested = instantiate(function instantiatesAgain() {
  for (let i = 0; i < 100; i++) instantiate(Math.abs);
});
function reenters() {
  nested.outer(1);
}
let traps = 0;
function trapsInWasm() {
  try {
    wasm.traps(0);
  } catch {
    traps++;
  }
}

for (const work of [matches, joins, allocates, collects, compiles, callsWasm, reenters, trapsInWasm]) repeat(work, 200);
print(traps > 0 ? 'trapped' : 'no trap');

// Makes, runs and drops generation after generation of programs, from a seed. In generation G, `drive` calls
// gG_f0 and gG_fN calls gG_f(2N+1) and gG_f(2N+2), so any other pair in a stack is a profiler's mistake.
import System from 'system';
import { repeat } from './clock.js';

let seed = Number(ARGV[0]);
const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
const pick = (choices) => choices[random(choices.length)];
const FUNCTIONS = 15;

// Short, so that they are inlined. Each sooner or later meets what its compiled code did not expect.
const BODIES = [
  '',
  'for (let i = 0; i < 9; i++) x = (x * 3 + i) | 0;',
  'x += shapes[world.shape].value;',
  'x += world.step;',
  'x += constant();',
  'if (world.throws) throw x;',
  'if (world.long) for (let i = 0; i < 3000; i++) x = (x + i) % 1000;', // on-stack replacement
  'if (world.collects) collect();',
  'world.kept = [x, { x }];',
];
const CALLS = [
  (name) => `x = ${name}(x);`,
  (name) => `x = ${name}(x);`,
  (name) => `x = ${name}(x, 1, 2);`,
  (name) => `x += ${name}() | 0;`,
  (name) => `try { x = ${name}(x); } catch { x++; }`,
  (name) => `x = ${name}.call(null, x);`,
  (name) => `x = [x].map(${name})[0];`,
  (name) => `x = Reflect.apply(${name}, null, [x]);`,
  (name) => `x = +'a'.replace('a', ${name}.bind(null, x));`,
];

function generate(generation) {
  const name = (index) => `g${generation}_f${index}`;
  const isGenerator = Array.from({ length: FUNCTIONS }, (_, index) => index > 0 && random(7) === 0);
  const call = (index) => {
    if (index >= FUNCTIONS) return '';
    return isGenerator[index] ? `for (x of ${name(index)}(x));` : pick(CALLS)(name(index));
  };
  const define = (yields, i) => {
    const [first, second] = [call(2 * i + 1), call(2 * i + 2)];
    return yields
      ? `function* ${name(i)}(x = 0) { ${first} yield x; ${pick(BODIES)} ${second} yield x % 1000; }`
      : `function ${name(i)}(x = 0) { ${pick(BODIES)} ${first} ${second} return x % 1000; }`;
  };
  return new Function(`${isGenerator.map(define).join('\n')}\nreturn ${name(0)};`)();
}

globalThis.shapes = Array.from({ length: 8 }, (_, i) => ({ [`key${i}`]: 0, value: 1 }));
globalThis.collect = System.gc;
globalThis.constant = Math.random;
globalThis.world = {};

function drive(root, surprises) {
  Object.assign(world, { shape: 0, step: 1, throws: false, long: false, collects: false });
  for (let i = 0; i < 4000; i++) {
    const surprise = i > 2000 && i % 400 === 0 ? surprises[i / 400 - 6] : -1;
    world.throws = surprise === 0 || (surprise < 0 && surprises[0] === 0 && i > 2000 && i % 3 === 0);
    world.long = surprise === 1;
    world.collects = surprise === 2 && i === 2400;
    if (surprise === 3) world.shape = i / 400 - 5;
    if (surprise === 4) world.step = 0.5;
    if (surprise === 5) globalThis.constant = constant === Math.random ? Number : Math.random;
    try {
      root(i);
    } catch {}
  }
}

const alive = [];
let generation = 0;
repeat(() => {
  alive[generation % 3] = generate(generation++);
  for (const root of alive) drive(root, Array.from({ length: 4 }, () => random(6)));
}, Number(ARGV[1]));
print(`${generation} generations`);

// Every kind of function, for any engine, as a script or a module. A comment `NAME = N` on a function's line gives its
// name and its calls, and `< CALLER` its only caller.
const say = globalThis.print ?? console.log;

function fib(n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); } // fib = 177
function even(n) { return n === 0 || odd(n - 1); } // even = 6
function odd(n) { return n !== 0 && even(n - 1); } // odd = 5 < even
function empty() {} // empty = 3 < (top level)
function never() {}
function thrower(depth) { if (depth === 0) throw new Error('deep'); thrower(depth - 1); } // thrower = 8
function afterCatch() {} // afterCatch = 2 < catcher
function catcher() { try { thrower(3); } catch { afterCatch(); } finally { say('finally'); } } // catcher = 2
function fallback() { return 7; } // fallback = 2
function defaults(a, b = fallback(), { c = 1 } = {}) { return a + b + c; } // defaults = 3

const arrow = (x) => x + 1; // arrow = 4
const literal = () => ({ a: 1 }); // literal = 1
const curried = (a) => // curried = 1
  (b) => a + b; // (anonymous) = 2

class Base {
  constructor(x) { this.x = x; } // Base = 3
  get double() { return this.#twice(); } // get double = 2
  set double(value) { this.x = value / 2; } // set double = 1
  #twice() { return this.x * 2; } // #twice = 2 < get double
  static make() { return new this(1); } // make = 1
  field = () => this.x; // field = 1
}
class Derived extends Base {
  constructor() { super(5); } // Derived = 2
}
function Old() {} // Old = 1
Old.prototype.method = function () { return 1; }; // Old.method = 1
const object = {
  short() { return 1; }, // short = 1
  get lazy() { return 2; }, // get lazy = 1
  *[Symbol.iterator]() { yield 1; }, // [Symbol.iterator] = 1
};

function inGenerator() {} // inGenerator = 3 < counter
function* counter(n) { for (let i = 0; i < n; i++) { inGenerator(); yield i; } } // counter = 3 < (top level)
function* delegating() { yield* [1, 2]; return yield; } // delegating = 1
function* unstarted(a, b,) { yield a + b; } // unstarted = 2
function cleanUp() {} // cleanUp = 2 < interrupted
function* interrupted() { try { yield 1; } finally { cleanUp(); } } // interrupted = 2

function afterAwait() {} // afterAwait = 4 < waiter
async function waiter() { await null; afterAwait(); await 1; afterAwait(); } // waiter = 2 < main
async function rejecter() { await null; throw new Error('later'); } // rejecter = 3
async function passer() { await rejecter(); } // passer = 1
function rescued() {} // rescued = 2 < main
const asyncArrow = async (x) => await x + await x; // asyncArrow = 1
async function* stream() { yield 1; yield await 2; return Promise.resolve(3); } // stream = 3
function inLoop() {} // inLoop = 4 < main
const endless = { [Symbol.asyncIterator]: Object.prototype.valueOf, next: () => ({}) }; // next = 1 < main
function afterLoop() {} // afterLoop = 1 < main
function bystander() {} // bystander = 1 < nobody

async function main() { // main = 1
  await Promise.all([waiter(), waiter()]);
  try { await rejecter(); } catch { rescued(); }
  try { await passer(); } catch { rescued(); }
  await rejecter().catch(String);
  for await (const _ of stream()) inLoop();
  outer: for await (const a of stream()) for await (const b of [1, 2]) { inLoop(); continue outer; }
  for await (const _ of stream()) break;
  for await (const _ of endless) break;
  afterLoop();
  say(await asyncArrow(2));
}

say(fib(10), even(10), defaults(1), defaults(1, 2), defaults(1, undefined, { c: 2 }));
empty(); empty(); empty();
catcher(); catcher();
const add = curried(1);
say([1, 2, 3].map(arrow), arrow(0), literal().a, add(1), add(2));
const derived = new Derived();
derived.double = 8;
say(derived.double, new Derived().double, Base.make().field(), new Old().method(), object.short(), object.lazy, ...object);
say(...counter(3), ...counter(0), ...delegating());
counter(9);
unstarted(1, 2); unstarted();
for (const _ of interrupted()) break;
const doomed = interrupted();
doomed.next();
try { doomed.throw(new Error('in')); } catch (error) { say(error.message); }
Promise.resolve().then(bystander);
main();

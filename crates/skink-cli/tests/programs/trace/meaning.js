#!/usr/bin/env node
// Prints whatever a careless rewriter would change. It is sloppy, so that each function can choose.
const say = globalThis.print ?? console.log;
const attempt = (work) => { try { return work(); } catch (error) { return error.name; } };

say('directives', (function () { 'use strict'; return this; })(), (function () { return typeof this; })(),
  (function () { 'other'
    "use strict"
    return this })(), attempt(function () { 'use strict'; undeclared = 1; }));

say('hoisting', hoisted(), early);
function hoisted() { return inner() + later; function inner() { return 1; } var later; }
var early = 1;
say((function () { function twice() { return 1; } function twice() { return 2; } return twice(); })());
say((function () { 'use strict'; function twice() { return 1; } return twice(); function twice() { return 2; } })());
say((function () { var both = typeof both; function both() {} return both; })());
say((function (a) { function a() {} return typeof arguments[0]; })(1));
say((function () { { function f() { return 'block'; } } return f(); function f() { return 'top'; } })());
say((function () { function f() {} eval('var f = 3'); return f; })());
say((function () { var f; const seen = 1; let more = f(); function f() { return seen; } class C {} return more + C.name; })());
say(attempt(function () { var f; function f() {} null.x; }), (function () { var f; function f() {} })());
say((function () { function arguments() {} return typeof arguments; })());

function Made() { return [new.target === Made, (() => this instanceof Made)(), (() => arguments.length)()]; }
say('this', String(new Made(1, 2)), String(Made.call({})), (function (a) { a = 2; return arguments[0]; })(1));
say([...(function* (a) { a = 2; yield arguments[0]; })(1)], [...(function* (a, a) { yield a; })(1, 2)]);
say([...(function* (...all) { yield all.length; })(1, 2)], [...(function* (a /* , */) { 'use strict'; yield a; })(1, 2)]);
say({ __proto__: { up: () => 'super' }, up() { return (() => super.up())(); } }.up());

const named = [function () {}, function own(a, b) {}, (a, b = 1) => a, async (a) => a, function* (a, b, c) {}, class { constructor(a) {} }];
const assigned = () => {}, { fromDefault = function* () {} } = {};
say('names', [...named, assigned, fromDefault].map((f) => `${f.name}/${f.length}`).join());

const lineOf = (error) => error.stack.match(/meaning\.js:\d+/g).join().replaceAll('meaning.js', '');
function deep() { return (() =>
  new Error()
)(); }
say('lines', lineOf(deep()), `a
b`.length, lineOf(new Error()));

function* breaks() {
  let a = yield
  (say)('a line break ends a bare yield', a)
  yield
  [1].forEach((one) => say(one))
  if (a) yield a
  else yield
  return yield yield 1, 2
}
say(JSON.stringify([...breaks()]));
const told = [];
const chatty = { [Symbol.iterator]() { return { next: (...all) => ({ value: told.push(all.length) }), return: () => ({ done: told.push('closed') }) }; } };
const delegate = (function* (to) { yield* to; })(chatty);
say(delegate.next().value, attempt(() => delegate.throw(1)), told.join(), attempt(() => [...(function* () { yield* 5; })()]));
async function awaits(n) {
  await n++
  (say)('and an await', n)
  say(-await n, typeof await n, await(n), new (await Array)(2).length, `${await n}`, await n ? 'yes' : 'no');
  return(await n)
}
const order = [];
awaits(1).then((n) => order.push(`async ${n}`));
(async () => { for (let tick = 0; tick < 12; tick++) order.push(await tick); say(order.join()); })();
say('finally', (function () { try { return 1; } finally { say('own'); } })(), (() => { for (;;) try { break; } finally {} })());
say('unicode', ((é = '𝒳') => é.length)(), (() => /[/]}/.source)(), (() => `${(() => '}')()}`)()); // the end

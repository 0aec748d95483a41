// Compiles code in every way that `vm` has, and prints what a program can see of it.
const fs = require('node:fs');
const path = require('node:path');
const vm = require('node:vm');

const named = (name, options) => ({ filename: path.resolve(name), ...options });
const show = (...all) => console.log(...all);
/** The frames that are not in Node.js or in this file, whose own columns move. */
const ownStack = (error) => error.stack.split('\n').filter((line) => !/node:|contexts\.js|skink-[^/]*\.cjs/.test(line));

// A script keeps its value, and can run again.
show(vm.runInThisContext('function here() { return 1; }\nif (here()) { here() + 1; }\nvar last;', named('here.js')));
const again = new vm.Script('"use strict"; var n = (function again() { return (n ?? 0) + 1; })(); n', named('again.js'));
const context = vm.createContext({});
show(again.runInContext(context), again.runInContext(context), again.runInNewContext(), Reflect.ownKeys(context));
show(vm.runInContext('Reflect.ownKeys(globalThis).filter((key) => String(key).includes("skink"))', context, named('keys.js')));
show(vm.runInNewContext('const shown = async (x) => await x; `${shown} ${shown.toString}`', {}, named('shown.js')));

// A context with its own queue runs its jobs after a script, and not before.
const queued = vm.createContext({ order: [] }, { microtaskMode: 'afterEvaluate' });
vm.runInContext('() => Promise.resolve().then(() => order.push("job"))', queued)();
vm.runInContext('order.push("script")', queued, named('queued.js'));
show(queued.order);

const add = vm.compileFunction('function plus() { return a + b + c; }\nreturn plus();', ['a', 'b'], {
  ...named('function.js', { parsingContext: context, contextExtensions: [{ c: 3 }] }),
});
show(add(1, 2), `${add}`);

// Errors have their lines and columns.
const offsets = { lineOffset: 10, columnOffset: 4 };
for (const work of [
  () => vm.runInNewContext('const fail = () => null.x; (() => fail())();', {}, named('offset.js', offsets)),
  () => vm.compileFunction('\nconst a = () => {};', ['a'], named('redeclared.js')),
  () => vm.runInNewContext('(function forever() { for (;;); })()', {}, named('forever.js', { timeout: 100 })),
]) {
  try {
    work();
  } catch (error) {
    show(error.code ?? ownStack(error));
  }
}
const custom = `Error.prepareStackTrace = (_, [site]) => [site.getLineNumber(), site.getColumnNumber(), site.getFunctionName()];
  (function sites() { return new Error().stack; })()`;
show(vm.runInNewContext(custom, {}, named('sites.js')));
// A timeout also ends a script that is in the midst of formatting a stack trace.
for (let round = 0; round < 10; round++) {
  try {
    const busy = 'for (const end = Date.now() + 2000; Date.now() < end; ) (() => new Error().stack)(); console.log("late")';
    vm.runInThisContext(busy, named('busy.js', { timeout: 3 }));
  } catch (error) {
    if (error.code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
  }
}
(function afterErrors() {})();

// The first run of this program makes cached data, and the later ones must accept it.
const cached = '(function cached() { return 7; })()';
const cachedData = (file, make) => (fs.existsSync(file) || fs.writeFileSync(file, make()), fs.readFileSync(file));
const scriptData = cachedData('script.cache', () => new vm.Script(cached, named('cached.js')).createCachedData());
const accepting = new vm.Script(cached, named('cached.js', { cachedData: scriptData }));
show(accepting.cachedDataRejected, accepting.runInThisContext());
const functionData = cachedData('function.cache', () => {
  return vm.compileFunction('return 8', [], named('body.js', { produceCachedData: true })).cachedData;
});
const body = vm.compileFunction('return 8', [], named('body.js', { cachedData: functionData }));
show(body.cachedDataRejected, body());
const bytecode = new vm.Script('6 * 7', named('bytecode.js')).createCachedData();
show(new vm.Script('     ', named('bytecode.js', { cachedData: bytecode })).runInThisContext());

// A file, a text that a loader made of it, and a text with a map.
fs.writeFileSync('plain.js', '\nfunction plain() {}\nplain();');
vm.runInThisContext(`(function (exports, require, module, __filename, __dirname) { ${fs.readFileSync('plain.js')}\n})`, 'plain.js')();
vm.runInThisContext('// A loader added\n// these lines.\n(function moved() {})()', named('transformed.js'));
const map = { version: 3, sources: ['written.ts'], names: [], mappings: ';AAIA' };
const url = `data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString('base64')}`;
vm.runInThisContext(`\n(function mapped() {})()\n//# sourceMappingURL=${url}`, named('generated.js'));

// These are left out.
const taken = vm.createContext();
vm.runInContext('const __skink = {};', taken);
show(vm.runInContext('(function shadowed() { return 9; })()', taken, named('shadowed.js')));
vm.runInThisContext('(function nameless() {})()');
vm.runInThisContext('(function dependency() {})()', named('node_modules/left/index.js'));
vm.runInThisContext('(function excluded() {})()', named('excluded.js'));

(async () => {
  const source = 'export const twice = async (x) => 2 * (await x);\nexport default await twice(2);';
  const options = { context, identifier: `file://${path.resolve('module.mjs')}` };
  const data = cachedData('module.cache', () => new vm.SourceTextModule(source, options).createCachedData());
  const module = new vm.SourceTextModule(source, { ...options, cachedData: data });
  await module.link(() => {});
  await module.evaluate();
  show(module.namespace.default, `${module.namespace.twice}`, module instanceof vm.Module);
  const importing = named('importing.js', { importModuleDynamically: () => module });
  show(await vm.runInContext('(async function imports() { return (await import("x")).default; })()', context, importing));
})();

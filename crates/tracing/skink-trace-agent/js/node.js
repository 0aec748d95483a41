// Node.js requires this file before the program, in every thread. It is installed beside the trace agent's library,
// under the same name.
'use strict';

const Module = require('node:module');
const { fileURLToPath } = require('node:url');
const vm = require('node:vm');

const LIBRARY = __filename.replace(/\.cjs$/, '.so');
/** As `src/node/mod.rs` writes it. */
const OPTION = `--require "${__filename.replace(/["\\]/g, '\\$&')}"`;
const WORKER_ARGUMENT = `--require=${__filename}`;
/** Node's thread for module hooks runs this file too, and must not start another. */
const HOOKS_THREAD_VARIABLE = 'SKINK_HOOKS_THREAD';

function hideFromProgram() {
  const options = process.env.NODE_OPTIONS;
  if (options === OPTION) delete process.env.NODE_OPTIONS;
  else if (options?.startsWith(`${OPTION} `)) process.env.NODE_OPTIONS = options.slice(OPTION.length + 1);
  if (process.execArgv[0] === WORKER_ARGUMENT) process.execArgv.shift();
  delete require.cache[__filename];
}

/**
 * A thread for hooks gets this function's source, so it uses nothing around it.
 * @param {string} library
 */
function loadAddon(library) {
  const addon = { exports: /** @type {Addon} */ ({}) };
  try {
    process.dlopen(addon, library);
  } catch {
    // Addons are turned off. The recorder will see that this process never joined.
  }
  return addon.exports;
}

/**
 * The same holds for this one.
 * @template {{ format?: string | null, source?: any }} Loaded
 * @param {Addon} addon
 * @param {string} path
 * @param {Loaded} loaded
 * @returns {Loaded}
 */
function rewriteModule(addon, path, loaded) {
  if (!loaded.format?.startsWith('module') || loaded.source == null) return loaded;
  const text = typeof loaded.source === 'string' ? loaded.source : new TextDecoder().decode(loaded.source);
  const source = addon.rewrite(text, path, loaded.format);
  return source === undefined ? loaded : { ...loaded, source };
}

/** @param {string} url */
const pathOf = (url) => (url.startsWith('file:///') ? fileURLToPath(url) : url.slice(0, 200));

/** With the first versions of `registerHooks`, a CommonJS module that is imported gets a `require` without its cache. */
function hasSoundHooks() {
  const [major, minor] = process.versions.node.split('.').map(Number);
  return major >= 26 || minor >= ({ 22: 24, 24: 12, 25: 2 }[major] ?? Infinity);
}

/** How often the hook has been put on Node's thread for hooks. None can be taken off, so only the latest acts. */
let asyncHooks = 0;

/**
 * @template T
 * @param {() => T} work
 */
function markingHooksThread(work) {
  process.env[HOOKS_THREAD_VARIABLE] = '1';
  try {
    return work();
  } finally {
    delete process.env[HOOKS_THREAD_VARIABLE];
  }
}

/** @param {(url: string) => void} register */
function hookAsynchronously(register) {
  const hooks = `import { fileURLToPath } from 'node:url';
    const addon = (globalThis.__skinkAddon ??= (${loadAddon})(${JSON.stringify(LIBRARY)})), pathOf = ${pathOf};
    const own = (globalThis.__skinkHook = ${++asyncHooks});
    export const load = async (url, context, next) => {
      const loaded = await next(url, context);
      return own === globalThis.__skinkHook ? (${rewriteModule})(addon, pathOf(url), loaded) : loaded;
    };`;
  markingHooksThread(() => register(`data:text/javascript,${encodeURIComponent(hooks)}`));
}

/**
 * The hook must get what the program's own hooks have made, so it is registered again after each of them.
 * @param {Addon} addon
 */
function traceModules(addon) {
  const { register, registerHooks } = Module;
  if (!register) return;
  const hookSynchronously = () =>
    registerHooks({ load: (url, context, next) => rewriteModule(addon, pathOf(url), next(url, context)) });
  // Node.js 22 crashes if it has hooks of both kinds.
  const mayMix = !process.versions.node.startsWith('22.');
  const options = [...process.execArgv, process.env.NODE_OPTIONS].join(' ');
  const hasLoader = /(^|\s)--(experimental[-_])?loader\b/.test(options);
  let syncHook = hasSoundHooks() && (mayMix || !hasLoader) ? hookSynchronously() : undefined;
  if (!syncHook) hookAsynchronously(register);

  /** @type {(name: 'register' | 'registerHooks', then: () => void) => void} */
  const after = (name, then) => {
    /** @type {ProxyHandler<Function>['apply']} */
    const apply = (original, receiver, all) => {
      const result = markingHooksThread(() => Reflect.apply(original, receiver, all));
      then();
      return result;
    };
    if (Module[name]) Object.assign(Module, { [name]: new Proxy(Module[name], { apply }) });
  };
  after('registerHooks', () => {
    syncHook?.deregister();
    syncHook &&= hookSynchronously();
  });
  after('register', () => {
    if (syncHook && mayMix) return;
    syncHook?.deregister();
    syncHook = undefined;
    hookAsynchronously(register);
  });
}

/**
 * Last of all hooks, so that it gets what a transpiler has made.
 * @param {Addon} addon
 */
function traceCommonJs(addon) {
  const prototype = /** @type {{ _compile(...all: unknown[]): unknown }} */ (/** @type {unknown} */ (Module.prototype));
  const compile = prototype._compile;
  const { apply } = Reflect;
  prototype._compile = function (/** @type {any[]} */ ...all) {
    const isPrograms = all[1] !== __filename && !/^\[\w+( \w+)?\]-wrapper$/.test(all[1]);
    if (isPrograms) all[0] = addon.rewrite(all[0], all[1], all[2]) ?? all[0];
    return apply(compile, this, all);
  };
}

/** A worker with an environment or arguments of its own does not inherit this file. */
function traceWorkers() {
  const threads = require('node:worker_threads');
  /** @type {(options?: import('node:worker_threads').WorkerOptions) => typeof options} */
  const withLoader = (options) => {
    /** @type {(name: string, value: unknown) => typeof options} */
    const changed = (name, value) =>
      new Proxy({}, { get: (_, key) => (key === name ? value : Reflect.get(Object(options), key)) });
    if (Array.isArray(options?.execArgv)) return changed('execArgv', [WORKER_ARGUMENT, ...options.execArgv]);
    if (typeof options?.env !== 'object' || options.env === null) return options;
    const own = options.env.NODE_OPTIONS;
    return changed('env', { ...options.env, NODE_OPTIONS: own === undefined ? OPTION : `${OPTION} ${own}` });
  };
  const Worker = new Proxy(threads.Worker, {
    construct: (original, [file, options], newTarget) => Reflect.construct(original, [file, withLoader(options)], newTarget),
  });
  Worker.prototype.constructor = Worker;
  Object.assign(threads, { Worker });
}

/** The script that called into `WebAssembly`. Node's own modules are not traced, unless the program imports them. */
function wasmLoader() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  /** @type {{ stack?: NodeJS.CallSite[] }} */
  const trace = {};
  Reflect.set(Error, 'prepareStackTrace', (/** @type {unknown} */ _, /** @type {unknown} */ sites) => sites);
  Reflect.set(Error, 'stackTraceLimit', 10);
  Error.captureStackTrace(trace, wasmLoader);
  const scripts = Array.isArray(trace.stack) ? trace.stack.map((site) => site.getFileName()) : [];
  Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  const script = scripts.find((name) => name && name !== 'skink:loader') ?? '';
  const isOwn = script.startsWith('node:') && !/esm\/translators$|task_queues$/.test(script);
  return isOwn ? undefined : pathOf(script);
}

hideFromProgram();
const addon = loadAddon(LIBRARY);
const isFirst = vm.runInThisContext('typeof __skink', 'skink:loader') === 'undefined';
if (addon.probesSource && isFirst && !process.env[HOOKS_THREAD_VARIABLE]) {
  const probes = /** @type {MakeProbes} */ (vm.runInThisContext(addon.probesSource, 'skink:probes'))(addon, false);
  // A global constant is no property, so the program cannot come across it.
  Object.assign(globalThis, { __skinkProbes: probes });
  vm.runInThisContext('const __skink = __skinkProbes; delete globalThis.__skinkProbes;', 'skink:loader');
  /** @type {TraceWasm} */ (vm.runInThisContext(addon.wasmSource, 'skink:loader'))(addon, probes, wasmLoader);
  traceCommonJs(addon);
  traceModules(addon);
  traceWorkers();
}

// Node.js requires this file before the program, in every thread. It is installed beside the trace agent's library,
// under the same name.
'use strict';

const fs = require('node:fs');
const Module = require('node:module');
const { fileURLToPath } = require('node:url');
const vm = require('node:vm');

const LIBRARY = __filename.replace(/\.cjs$/, '.so');
const QUOTED_PATH = `"${__filename.replace(/["\\]/g, '\\$&')}"`;
const WORKER_ARGUMENT = `--require=${__filename}`;
/** Node's thread for module hooks runs this file too, and must not start another. */
const HOOKS_THREAD_VARIABLE = 'SKINK_HOOKS_THREAD';

/** The thread's real environment. A program may replace `process.env` with a plain object. */
const { env: environment } = process;

/**
 * Takes the loader off the front of `NODE_OPTIONS`. `src/node/mod.rs` describes the format.
 * @param {string | undefined} options
 */
function withoutLoader(options) {
  for (const flag of ['--require', '-r']) {
    for (const option of [`${flag} ${QUOTED_PATH}`, `${flag} ${__filename}`]) {
      if (options === option) return { own: undefined, isFromFile: false };
      if (options?.startsWith(`${option} `)) return { own: options.slice(option.length + 1), isFromFile: flag === '-r' };
    }
  }
  return { own: options, isFromFile: false };
}

/** @param {string | undefined} options */
function setNodeOptions(options) {
  if (options === undefined) delete environment.NODE_OPTIONS;
  else environment.NODE_OPTIONS = options;
}

/** Returns the program's own options. */
function hideFromProgram() {
  const { execArgv } = process;
  const found = environment.NODE_OPTIONS;
  const { own, isFromFile } = withoutLoader(found);
  // Node.js also takes options from an `--env-file` that follows the script's name, but then sets no variables.
  const isVariable = !isFromFile || execArgv.some((word) => word.startsWith('--env-file'));
  if (own !== found) setNodeOptions(isVariable ? own : undefined);
  // `node --test` passes all of its options on as arguments, so the loader need not be the first.
  const index = execArgv.indexOf(WORKER_ARGUMENT);
  if (index >= 0) execArgv.splice(index, 1);
  delete require.cache[__filename];
  return [...execArgv, own].join(' ');
}

/**
 * Returns the call sites below `callee`. With frozen intrinsics, it returns the stack trace as text.
 * @param {Function} callee
 */
function stackBelow(callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  const hadPrepare = 'prepareStackTrace' in Error;
  /** @type {{ stack?: NodeJS.CallSite[] | string }} */
  const trace = {};
  Reflect.set(Error, 'prepareStackTrace', (/** @type {unknown} */ _, /** @type {unknown} */ sites) => sites);
  Reflect.set(Error, 'stackTraceLimit', 10);
  Error.captureStackTrace(trace, callee);
  const { stack } = trace;
  if (hadPrepare) Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  else Reflect.deleteProperty(Error, 'prepareStackTrace');
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  return stack;
}

/**
 * Routes the calls of a method, if it exists, through `apply`.
 * @param {any} owner
 * @param {string} name
 * @param {(original: Function, receiver: unknown, all: any[]) => unknown} apply
 */
function intercept(owner, name, apply) {
  if (owner[name]) owner[name] = new Proxy(owner[name], { apply });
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
  environment[HOOKS_THREAD_VARIABLE] = '1';
  try {
    return work();
  } finally {
    delete environment[HOOKS_THREAD_VARIABLE];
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

/** The URLs of the sources that the default loader of ES modules has read. @type {WeakMap<object, string>} */
const sourceUrls = new WeakMap();

/**
 * Traces ES modules without module hooks, and so without Node's thread for them. The default loader reads a file through
 * `fs`, which gives its URL. Once the loader knows the format, it decodes those bytes with a `TextDecoder`. The probes go
 * in there, so that format detection and integrity checks get the file as it is.
 * @param {Addon} addon
 */
function hookDefaultLoader(addon) {
  const { apply } = Reflect;
  const { then } = Promise.prototype;
  const { isPromise } = require('node:util').types;
  const { URL } = require('node:url');
  /** @type {(callee: Function) => string[]} */
  const callers = (callee) => {
    const stack = stackBelow(callee);
    return Array.isArray(stack) ? stack.map(String) : String(stack).split('\n').slice(1);
  };

  /** @type {Parameters<typeof intercept>[2]} */
  const read = (original, receiver, all) => {
    const result = apply(original, receiver, all);
    if (all.length !== 1 || !(all[0] instanceof URL)) return result;
    // The program may have wrapped the function, so the loader need not be the direct caller.
    if (!callers(read).some((caller) => caller.includes('node:internal/modules/esm/load:'))) return result;
    const remember = (/** @type {object} */ bytes) => void sourceUrls.set(bytes, all[0].href);
    if (isPromise(result)) apply(then, result, [remember, () => {}]);
    else remember(result);
    return result;
  };
  intercept(fs, 'readFileSync', read);
  intercept(fs.promises, 'readFile', read);

  /** @type {Parameters<typeof intercept>[2]} */
  const decode = (original, receiver, all) => {
    const text = apply(original, receiver, all);
    const url = sourceUrls.get(all[0]);
    if (url === undefined) return text;
    const path = pathOf(url);
    // The first caller is a helper, and the second is the translator for the file's format.
    const translator = callers(decode)[1];
    if (!translator?.includes('node:internal/modules/esm/translators:')) return text;
    if (translator.includes('moduleStrategy')) return addon.rewrite(text, path, 'module') ?? text;
    if (!path.endsWith('.mts') && !path.endsWith('.ts')) return text;
    // TypeScript's translators have no names. Probes could hide a CommonJS module's exports from Node's lexer.
    const mayBeCommonJs = path.endsWith('.ts') && text.includes('exports') && !/^\s*(im|ex)port\s(?!type\b)/m.test(text);
    return mayBeCommonJs ? text : (addon.rewrite(text, path, 'module') ?? text);
  };
  intercept(require('node:util').TextDecoder.prototype, 'decode', decode);
}

/**
 * The hook must get what the program's own hooks have made, so it is registered again after each of them. Node's thread
 * for hooks is only used if the program starts it anyway.
 * @param {Addon} addon
 * @param {string} options
 */
function traceModules(addon, options) {
  const { register, registerHooks } = Module;
  const hookSynchronously = () =>
    registerHooks({
      load(url, context, next) {
        const loaded = next(url, context);
        sourceUrls.delete(/** @type {object} */ (loaded.source));
        return rewriteModule(addon, pathOf(url), loaded);
      },
    });
  // Node.js 22 crashes if it has hooks of both kinds.
  const mayMix = !process.versions.node.startsWith('22.');
  const hasLoader = /(^|[\s"])--(experimental[-_])?loader\b/.test(options);
  let syncHook = hasSoundHooks() && (mayMix || !hasLoader) ? hookSynchronously() : undefined;
  if (!hasSoundHooks()) hookDefaultLoader(addon);
  if (!syncHook && hasLoader && register) hookAsynchronously(register);

  /** @type {(name: 'register' | 'registerHooks', then: (first: any) => void) => void} */
  const after = (name, then) =>
    intercept(Module, name, (original, receiver, all) => {
      const result = markingHooksThread(() => Reflect.apply(original, receiver, all));
      then(all[0]);
      return result;
    });
  after('registerHooks', (hooks) => {
    // Where `load` hooks are not sound, one more does no harm to a program that has its own.
    if (!syncHook && (asyncHooks > 0 || !hooks.load)) return;
    syncHook?.deregister();
    syncHook = hookSynchronously();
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
    // In TypeScript, the parser accepts `import` and `export` in CommonJS too, whose probes would put them in a block.
    const isModule = all[2] === 'typescript' && /(^|[;}])[ \t]*(im|ex)port\b(?!\s*[(.:])/m.test(all[0]);
    if (isPrograms) all[0] = addon.rewrite(all[0], all[1], isModule ? 'module' : all[2]) ?? all[0];
    return apply(compile, this, all);
  };
}

/**
 * A worker with an `env` or `execArgv` of its own parses its options anew, so it does not inherit this file. This returns
 * the worker options to override, and the `NODE_OPTIONS` that this thread must have while Node.js parses them.
 * @param {import('node:worker_threads').WorkerOptions} options
 * @returns {{ overrides: Record<PropertyKey, unknown>, parentOptions?: string } | undefined}
 */
function addLoader({ env, execArgv }) {
  const hasArguments = Array.isArray(execArgv);
  const hasEnv = typeof env === 'object' && env !== null;
  if (!hasArguments && !hasEnv) return undefined;
  const variables = hasEnv ? Object.fromEntries(Object.entries(env)) : undefined;
  const inherited = withoutLoader(environment.NODE_OPTIONS).own;
  let own = inherited;
  if (variables) own = Object.hasOwn(variables, 'NODE_OPTIONS') ? `${variables.NODE_OPTIONS}` : undefined;
  // The permission model would refuse to load this file, and the probes are an addon.
  const words = [own, ...(hasArguments ? execArgv : [])].join(' ');
  const obstacle = /(?<=^|[\s"])--((experimental[-_])?permission|no[-_]addons)(?=$|[\s"=])/.exec(words);
  if (obstacle) {
    addon.warn(`A worker cannot be traced with ${obstacle[0]}. Run it without that option.`);
    return undefined;
  }

  // The loader must run before the program's own preloads, and those in `NODE_OPTIONS` run first.
  if (hasArguments && !/(^|[\s"])(-r|--require)\b/.test(own ?? '')) {
    return { overrides: { execArgv: [WORKER_ARGUMENT, ...execArgv] } };
  }
  const NODE_OPTIONS = own === undefined ? `--require ${QUOTED_PATH}` : `--require ${QUOTED_PATH} ${own}`;
  return {
    overrides: variables ? { env: { ...variables, NODE_OPTIONS } } : {},
    // Node.js only accepts per-process options, such as `--title`, if the worker's value equals its parent's.
    parentOptions: own && own === inherited ? NODE_OPTIONS : undefined,
  };
}

function traceWorkers() {
  const threads = require('node:worker_threads');
  const Worker = new Proxy(threads.Worker, {
    construct(original, all, newTarget) {
      const [file, options] = all;
      const change = options ? addLoader(options) : undefined;
      if (!change) return Reflect.construct(original, all, newTarget);
      let { overrides, parentOptions } = change;
      const restore = () => {
        if (parentOptions !== undefined) setNodeOptions(withoutLoader(parentOptions).own);
        parentOptions = undefined;
      };
      /** @type {ProxyHandler<{}>['get']} */
      const get = (_, key) => {
        // Node.js reads `stdin` after it has parsed the options, and before it starts the thread.
        if (key === 'stdin') restore();
        return Object.hasOwn(overrides, key) ? overrides[key] : options[key];
      };
      if (parentOptions !== undefined) setNodeOptions(parentOptions);
      try {
        return Reflect.construct(original, [file, new Proxy({}, { get })], newTarget);
      } finally {
        restore();
      }
    },
  });
  Worker.prototype.constructor = Worker;
  Object.assign(threads, { Worker });
}

/** The script that called into `WebAssembly`. Node's own modules are not traced, unless the program imports them. */
function wasmLoader() {
  const stack = stackBelow(wasmLoader);
  const scripts = Array.isArray(stack) ? stack.map((site) => site.getFileName()) : [];
  const script = scripts.find((name) => name && name !== 'skink:loader') ?? '';
  const isOwn = script.startsWith('node:') && !/esm\/translators$|task_queues$/.test(script);
  return isOwn ? undefined : pathOf(script);
}

const programOptions = hideFromProgram();
const addon = loadAddon(LIBRARY);
const isFirst = vm.runInThisContext('typeof __skink', 'skink:loader') === 'undefined';
if (addon.probesSource && isFirst && !environment[HOOKS_THREAD_VARIABLE]) {
  const sourceText = vm.runInThisContext(addon.sourceTextSource, 'skink:probes');
  const probes = /** @type {MakeProbes} */ (vm.runInThisContext(addon.probesSource, 'skink:probes'))(addon, false);
  // A global constant is no property, so the program cannot come across it.
  Object.assign(globalThis, { __skinkProbes: probes });
  vm.runInThisContext('const __skink = __skinkProbes; delete globalThis.__skinkProbes;', 'skink:loader');
  /** @type {TraceWasm} */ (vm.runInThisContext(addon.wasmSource, 'skink:loader'))(addon, probes, wasmLoader);
  const makePositions = vm.runInThisContext(addon.positionsSource, 'skink:loader');
  const traceVm = /** @type {TraceVm} */ (vm.runInThisContext(addon.vmSource, 'skink:loader'));
  traceVm({ addon, probes, sourceText, makePositions, pathOf, require });
  traceCommonJs(addon);
  traceModules(addon, programOptions);
  traceWorkers();
}

/**
 * Traces the code that a program compiles with `node:vm`.
 *
 * Each text is first compiled as the program asked, and then again with probes, as its *twin*. The original gives the
 * errors, and accepts and makes cached data. V8 only checks such data against a text's length, so data from a twin could
 * bring another process's probes into a later run. The twin is what runs.
 *
 * @satisfies {TraceVm}
 */
((parts) => {
  'use strict';

  const { addon, probes, sourceText, makePositions, pathOf, require } = parts;
  /** @type {typeof import('node:vm')} */
  const vm = require('node:vm');
  const { isNativeError, isProxy } = require('node:util').types;
  const { apply, construct, defineProperty, getPrototypeOf, setPrototypeOf } = Reflect;

  /** Every function of `vm` that compiles or runs a script ends up in this native base class. @type {any} */
  const NativeScript = getPrototypeOf(vm.Script);
  const { runInContext } = NativeScript.prototype;

  /** How many texts are retained under one name. */
  const MAX_VERSIONS = 8;
  /** By name. A test runner compiles each module again for every test file. @type {Map<string, ProbedUnit[]>} */
  const units = new Map();
  /** The path that each name stands for, or `null` if it is not traced. @type {Map<string, ?string>} */
  const paths = new Map();
  const positions = makePositions(units, sourceText);
  let editsCallSites = false;
  let hasCoverage = Boolean(process.env.NODE_V8_COVERAGE);

  /** @type {(name: string, reason: string) => undefined} */
  const refuse = (name, reason) => void addon.warn(`${name} ran untraced: ${reason}.`);

  /** @param {string} name */
  const tracedPath = (name) => {
    if (!paths.has(name)) {
      let path = name;
      try {
        if (name.startsWith('file:')) path = pathOf(name);
      } catch {
        // A URL that is no path keeps its scheme, and so is not wanted.
      }
      paths.set(name, addon.wantsScript(path) ? path : null);
    }
    return paths.get(name);
  };

  /**
   * Returns nothing if the unit is to run unchanged.
   * @param {Unit} unit
   * @param {boolean} isFromCache Whether V8 has accepted cached data for it.
   * @returns {ProbedUnit | undefined}
   */
  const addProbes = (unit, isFromCache) => {
    const { kind, source, name, lineOffset, columnOffset } = unit;
    const path = tracedPath(name);
    if (!path) return undefined;
    if (hasCoverage) {
      const advice = "Run without coverage, or with Istanbul's.";
      return void addon.warn(`Code that vm runs was not traced, since probes would falsify V8's coverage. ${advice}`);
    }
    // A program that is shipped as bytecode passes blanks or one string as its text.
    if (isFromCache && /^("[^"]*"|'[^']*')?\W*$/.test(source)) {
      return refuse(path, 'its code is only in its cached data');
    }
    const versions = units.get(name) ?? [];
    const known = versions.find(
      (it) => it.source === source && it.kind === kind && it.lineOffset === lineOffset && it.columnOffset === columnOffset,
    );
    if (known) return known;
    // Node's own loader passes a module through `vm` if the program has changed its wrapper.
    if (sourceText.withoutProbes(source) !== source) return undefined;
    if (/** @type {any} */ (source).isWellFormed?.() === false) return refuse(path, 'its text has a lone surrogate');
    const rewritten = addon.rewriteScript(source, path, kind, lineOffset, columnOffset);
    if (!rewritten) return undefined;
    if (!editsCallSites && !addon.editCallSites(positions.restoreSites)) {
      addon.warn('In this Node.js, probes move the columns in stack traces, so inline snapshots may not be written.');
    }
    editsCallSites = true;
    const probed = { ...unit, ...rewritten };
    units.set(name, [probed, ...versions.slice(0, MAX_VERSIONS - 1)]);
    return probed;
  };

  /**
   * @template T
   * @param {ProbedUnit} unit
   * @param {() => T} compile
   */
  const compileTwin = (unit, compile) => {
    try {
      return compile();
    } catch {
      return refuse(unit.name, 'V8 did not accept it with probes');
    }
  };

  /** Whether each context has accepted `__skink`. @type {WeakMap<object, boolean>} */
  const equipped = new WeakMap();
  /**
   * A global constant is no property, so the context's object sees nothing of it. The script throws its result, since one
   * that completes would run the pending jobs of a context that has its own queue.
   */
  const declaration = new vm.Script('const __skink = {}; throw [__skink, () => {}];', {
    filename: 'skink:loader',
  });

  /**
   * Gives the context its `__skink`. Returns whether probes can run there.
   * @param {object | null | undefined} context There is none for the main context.
   */
  const equip = (context) => {
    if (!context) return true;
    try {
      if (!equipped.has(context)) declaration.runInContext(context, { displayErrors: false });
    } catch (result) {
      equipped.set(context, Array.isArray(result));
      if (Array.isArray(result)) {
        Object.defineProperties(result[0], Object.getOwnPropertyDescriptors(probes));
        sourceText.hideProbes(/** @type {Function} */ (getPrototypeOf(result[1])));
      } else {
        refuse('A vm context', 'it already has the name __skink');
      }
    }
    return equipped.get(context);
  };

  function traceScripts() {
    /** For each traced script, what runs in place of its `runInContext`. @type {WeakMap<object, Function>} */
    const runners = new WeakMap();

    /** @type {(script: object, twin: object, topLevel: number) => (...all: any[]) => unknown} */
    const runner =
      (script, twin, topLevel) =>
      (...all) => {
        if (!equip(all[0])) return apply(runInContext, script, all);
        const token = topLevel && probes.enter(topLevel);
        try {
          return apply(runInContext, twin, all);
        } catch (error) {
          const displaysErrors = all[2];
          if (displaysErrors && isNativeError(error)) positions.restoreQuote(error);
          throw error;
        } finally {
          if (token) probes.exit(token);
        }
      };

    /** @type {ProxyHandler<any>['construct']} */
    const compile = (_, all, newTarget) => {
      const script = construct(NativeScript, all, newTarget);
      // The last argument leads `import()` to the script's `importModuleDynamically`.
      const [source, name, lineOffset, columnOffset, , , context, importKey] = all;
      const isFromCache = script.cachedDataRejected === false;
      const unit = addProbes({ kind: 'script', source, name, lineOffset, columnOffset }, isFromCache);
      if (!unit) return script;
      if (typeof importKey !== 'symbol') return refuse(name, 'tracing a vm.Script needs Node.js 20.10 or later') ?? script;
      const twin = compileTwin(
        unit,
        () => new NativeScript(unit.text, name, lineOffset, columnOffset, undefined, false, context, importKey),
      );
      if (twin) runners.set(script, runner(script, twin, unit.topLevel));
      return script;
    };
    setPrototypeOf(vm.Script, new Proxy(NativeScript, { construct: compile }));
    // With a getter, a script that is not traced has no frame of Skink's below it.
    defineProperty(NativeScript.prototype, 'runInContext', {
      get() {
        return runners.get(this) ?? runInContext;
      },
      set(value) {
        defineProperty(this, 'runInContext', { value, writable: true, enumerable: true, configurable: true });
      },
    });
  }

  function traceFunctions() {
    vm.compileFunction = new Proxy(vm.compileFunction, {
      apply(original, receiver, all) {
        const compiled = apply(original, receiver, all);
        const [source, parameters, options = {}] = all;
        const { filename: name = '', lineOffset = 0, columnOffset = 0, contextExtensions = [] } = options;
        const isFromCache = compiled.cachedDataRejected === false;
        const unit = addProbes({ kind: 'function', source, name, lineOffset, columnOffset }, isFromCache);
        if (!unit) return compiled;
        // Like the object of a `with` statement, a proxy may answer for any name.
        if (contextExtensions.some(isProxy)) return refuse(name, 'one of its contextExtensions is a proxy') ?? compiled;
        const uncached = { __proto__: options, cachedData: undefined, produceCachedData: false };
        const twin = compileTwin(unit, () => apply(original, receiver, [unit.text, parameters, uncached]));
        return twin && equip(options.parsingContext) ? Object.assign(twin, compiled) : compiled;
      },
    });
  }

  function traceModules() {
    const { prototype } = /** @type {any} */ (vm.SourceTextModule);
    /** By twin. @type {WeakMap<object, object>} */
    const originals = new WeakMap();
    vm.SourceTextModule = prototype.constructor = new Proxy(vm.SourceTextModule, {
      construct(original, all, newTarget) {
        const module = construct(original, all, newTarget);
        const [source, options = {}] = all;
        const { identifier: name = '', lineOffset = 0, columnOffset = 0 } = options;
        const unit = addProbes({ kind: 'module', source, name, lineOffset, columnOffset }, options.cachedData !== undefined);
        const uncached = { __proto__: options, cachedData: undefined };
        const twin = unit && compileTwin(unit, () => construct(original, [unit.text, uncached], newTarget));
        if (!twin || !equip(options.context)) return module;
        originals.set(twin, module);
        return twin;
      },
    });
    prototype.createCachedData = new Proxy(prototype.createCachedData, {
      apply(original, receiver, all) {
        // Only the twin knows whether it is too late for this.
        const data = apply(original, receiver, all);
        return originals.has(receiver) ? apply(original, originals.get(receiver), all) : data;
      },
    });
  }

  /** V8's coverage gives offsets in the text that ran, and tools look them up in the text that they compiled. */
  function watchCoverage() {
    const { prototype } = require('node:inspector').Session;
    prototype.post = new Proxy(prototype.post, {
      apply(original, receiver, all) {
        hasCoverage ||= all[0] === 'Profiler.startPreciseCoverage';
        return apply(original, receiver, all);
      },
    });
  }

  traceScripts();
  traceFunctions();
  if (vm.SourceTextModule) traceModules();
  if (process.features.inspector) watchCoverage();
});

// Turns `console.time`, `performance.mark` and `performance.measure` into markers. None of those functions is replaced.
'use strict';

/**
 * @param {string} name
 * @param {string} detail
 * @param {number} startNs
 * @param {number} endNs
 */
function sendMarker(name, detail, startNs, endNs) {
  ask(Question.MARK, startNs, endNs, write(`${name}\0${detail}`));
}

/** The console keeps its running timers in a map. */
function watchConsoleTimers() {
  const timers = /** @type {any} */ (console)._times;
  const { set, delete: remove } = timers;
  /** @type {Map<string, number>} */
  const starts = new Map();
  defineMethod(timers, 'set', (/** @type {string} */ label, /** @type {unknown} */ value) => {
    quietly(() => starts.set(label, ask(Question.NOW)));
    return apply(set, timers, [label, value]);
  });
  defineMethod(timers, 'delete', (/** @type {string} */ label) => {
    quietly(() => {
      const startNs = starts.get(label);
      if (startNs !== undefined) sendMarker(label, 'console.time', startNs, ask(Question.NOW));
      starts.delete(label);
    });
    return apply(remove, timers, [label]);
  });
}

/** Loading `perf_hooks` takes milliseconds, so this waits until the program does. Node.js then adds it to a list. */
function watchUserTiming() {
  const loaded = /** @type {string[]} */ (/** @type {any} */ (process).moduleLoadList);
  const entry = 'NativeModule perf_hooks';
  if (loaded.includes(entry)) return observeUserTiming();
  const ordinary = /** @type {object} */ (getPrototypeOf(loaded));
  const watching = new Proxy(ordinary, {
    set(target, key, value, receiver) {
      const isSet = Reflect.set(target, key, value, receiver);
      if (value === entry && setPrototypeOf(loaded, ordinary)) quietly(observeUserTiming);
      return isSet;
    },
  });
  setPrototypeOf(loaded, watching);
}

/** An ordinary observer would keep the event loop alive for its callback. This one takes each entry as it is offered. */
function observeUserTiming() {
  const { PerformanceObserver, performance } = builtin?.('perf_hooks') ?? globalThis;
  const symbols = Object.getOwnPropertySymbols(PerformanceObserver.prototype);
  const offer = symbols.find((symbol) => symbol.description === 'kMaybeBuffer');
  if (offer === undefined) return;
  const originNs = ask(Question.NOW) - performance.now() * 1e6;
  const observer = new PerformanceObserver(() => {});
  defineMethod(observer, offer, (/** @type {import('node:perf_hooks').PerformanceEntry} */ entry) => {
    quietly(() => {
      const { name, entryType, startTime, duration } = entry;
      if (entryType !== 'mark' && entryType !== 'measure') return;
      const startNs = originNs + startTime * 1e6;
      sendMarker(name, `performance.${entryType}`, startNs, startNs + duration * 1e6);
    });
  });
  observer.observe({ entryTypes: ['mark', 'measure'] });
}

// Reports what a request waits for: timers, and replies on other sockets. The agent itself sees the thread pool.
'use strict';

/** The values of `Awaited` in `skink-wire`. */
const AWAITED_CALL = 1;
const AWAITED_TIMER = 2;

/** Each walk of a stack uses up this much of the budget, which grows with time. */
const WALK_INTERVAL_NS = 1e6;
const BURST_NS = 5e8;
const MAX_WALKS_PER_REQUEST = 256;
/** A request's timers are checked when it has this many that have not been reported. */
const MAX_TIMERS = 64;
/** Node.js counts a timer from the start of the current millisecond. */
const TIMER_SLACK_NS = 1e6;

/** The time up to which the budget for walks is used up. */
let walkedUntilNs = 0;
/** @type {WeakMap<object, Call[]>} The calls that wait for data on each socket. */
const callsOnSockets = new WeakMap();

/**
 * Returns the start of a wait of the request that is running. A request gets the stacks of all its waits or of none, since only
 * a whole series shows that they came one after another.
 * @param {FollowedRequest} request
 * @returns {Wait}
 */
function beginWait(request) {
  const startNs = ask(Question.NOW);
  request.waits ??= { walks: walkedUntilNs < startNs ? MAX_WALKS_PER_REQUEST : 0, timers: [], unsent: [] };
  if (request.waits.walks === 0) return { startNs, origin: 0 };
  request.waits.walks--;
  walkedUntilNs = Math.max(walkedUntilNs, startNs - BURST_NS) + WALK_INTERVAL_NS;
  return { startNs, origin: ask(Question.ORIGIN) };
}

function runningRequest() {
  const request = context().request();
  return request !== undefined && request.id !== 0 ? request : undefined;
}

/**
 * Reports the timers that have fired. One that was cleared, such as a timeout, has held nothing up.
 * @param {FollowedRequest} request
 */
function endWaits({ id, waits }) {
  if (waits === undefined) return;
  const nowNs = ask(Question.NOW);
  waits.timers = waits.timers.filter(({ timer, wait: { startNs, origin } }) => {
    if (timer._idleTimeout === -1 || !timer.hasRef()) return false;
    const dueNs = startNs + timer._idleTimeout * 1e6;
    if (dueNs - TIMER_SLACK_NS > nowNs) return true;
    ask(Question.WAITED, startNs, Math.min(dueNs, nowNs), id, origin, AWAITED_TIMER);
    return false;
  });
}

/** @param {any} timer */
function onTimer(timer) {
  // Nothing awaits an interval, or a timer that does not keep the process alive.
  const request = timer._repeat === null && timer.hasRef() ? runningRequest() : undefined;
  if (request === undefined) return;
  const wait = beginWait(request);
  if (request.waits?.timers.length === MAX_TIMERS) endWaits(request);
  if (request.waits && request.waits.timers.length < MAX_TIMERS) request.waits.timers.push({ timer, wait });
}

/** A client writes to its socket later, from a stack that no longer shows who called. */
function onClientCall() {
  const request = runningRequest();
  const wait = request && beginWait(request);
  if (wait && request.waits && request.waits.unsent.length < MAX_TIMERS) request.waits.unsent.push(wait);
}

/** @param {any} socket */
function onWrite(socket) {
  const request = runningRequest();
  if (request === undefined) return;
  // A socket that never answers, as to a collector of logs, must not pile up calls.
  const calls = callsOnSockets.get(socket)?.filter((call) => call.request.id !== 0) ?? [];
  if (calls.some((call) => call.request === request)) return;
  calls.push({ request, wait: request.waits?.unsent.shift() ?? beginWait(request) });
  callsOnSockets.set(socket, calls);
}

/** @param {any} socket */
function onData(socket) {
  const calls = callsOnSockets.get(socket);
  if (calls === undefined) return;
  callsOnSockets.delete(socket);
  const endNs = readableSince(socket);
  for (const { request, wait } of calls) {
    if (request.id !== 0) ask(Question.WAITED, wait.startNs, endNs, request.id, wait.origin, AWAITED_CALL);
  }
}

/**
 * Has `hook` called before each call of a method, unless `isIgnored` accepts the receiver.
 * @param {any} owner
 * @param {string} name
 * @param {(receiver: any) => void} hook
 * @param {(receiver: any) => unknown} [isIgnored]
 */
function before(owner, name, hook, isIgnored = () => false) {
  const original = owner[name];
  if (typeof original !== 'function') return;
  /** @this {unknown} */
  function hooked() {
    if (!isIgnored(this)) {
      try {
        hook(this);
      } catch {
        // The wait is not reported.
      }
    }
    return apply(original, this, arguments);
  }
  defineProperty(hooked, 'name', { value: original.name });
  defineProperty(hooked, 'length', { value: original.length });
  const enumerable = Object.getOwnPropertyDescriptor(owner, name)?.enumerable;
  defineProperty(owner, name, {
    value: Object.assign(hooked, original),
    enumerable,
    writable: true,
    configurable: true,
  });
}

function watchWaits() {
  const [{ Socket }, { Agent }] = ['net', 'http'].map((id) => builtin?.(id));
  const isNoClient = (/** @type {any} */ socket) => socket.server || socket._isStdio;
  before(Socket.prototype, '_writeGeneric', onWrite, isNoClient);
  before(Socket.prototype, 'push', onData, isNoClient);
  before(Agent.prototype, 'addRequest', onClientCall);
  // A proxy keeps whatever a mock or a tracer has added to the function.
  const callFetch = (/** @type {Function} */ target, /** @type {unknown} */ receiver, /** @type {unknown[]} */ all) => {
    quietly(onClientCall);
    return apply(target, receiver, all);
  };
  if (typeof fetch === 'function') Reflect.set(globalThis, 'fetch', new Proxy(fetch, { apply: callFetch }));
  watchTimers();
}

/**
 * Sees every timer however it is made, and without an async hook, which would slow all callbacks. The last thing that a
 * `Timeout` does in its constructor is to clear a flag. The flag becomes its own property only once it is set.
 */
function watchTimers() {
  const timers = builtin?.('timers');
  const probe = timers.setTimeout(() => {}, 1);
  timers.clearTimeout(probe);
  const flag = Object.getOwnPropertySymbols(probe).find(({ description }) => description === 'kHasPrimitive');
  if (flag === undefined) return;
  defineProperty(/** @type {object} */ (getPrototypeOf(probe)), flag, {
    configurable: true,
    get: () => false,
    set(/** @type {boolean} */ value) {
      try {
        if (value) defineProperty(this, flag, { value, writable: true, enumerable: true, configurable: true });
        else onTimer(this);
      } catch {
        // The wait is not reported.
      }
    },
  });
}

// Follows each request of a `node:http` server from its arrival to the end of its response, and finds its route.
'use strict';

/** The recorder looks for the words of a path in at most this much of the source of a server's listener. */
const MAX_LISTENER_LENGTH = 1 << 16;
const SOURCE_PART_LENGTH = 1000;

/** @type {Map<string, Map<string, number>>} The names of routes, by method and pattern. */
const routeNames = new Map();
/** @type {Map<string, number>} */
const pathNames = new Map();
/** @type {WeakMap<object, boolean>} Whether a framework tells each server's routes. */
const hasFramework = new WeakMap();
let hasHookedHttp = false;

/** A base class whose constructor returns its argument lets a subclass add a private field to any object. */
class Existing extends null {
  constructor(/** @type {object} */ object) {
    return object;
  }
}

/** Ties a request to Node's object for it, where the program cannot see that. */
class Followed extends /** @type {any} */ (Existing) {
  #request;

  /** @param {object} message @param {FollowedRequest} request */
  constructor(message, request) {
    super(message);
    this.#request = request;
  }

  /**
   * Returns nothing once the request has ended.
   * @param {object} message
   */
  static by(message) {
    return #request in message && message.#request.id !== 0 ? message.#request : undefined;
  }

  /** @param {object} message @param {FollowedRequest} request */
  static tie(message, request) {
    return new Followed(message, request);
  }
}

function followRequests() {
  const channels = builtin?.('diagnostics_channel');
  channels.subscribe('http.server.request.start', (/** @type {RequestStart} */ start) => {
    try {
      beginRequest(start);
    } catch {
      // The request is not followed. This is not done through `quietly`, which would cost a closure for each.
    }
  });
  channels.subscribe('fastify.initialization', (/** @type {any} */ { fastify }) => quietly(() => hookFastify(fastify)));
}

/** @param {RequestStart} start */
function beginRequest({ request: message, socket, server }) {
  if (!hasHookedHttp) hookHttp();
  const id = ask(Question.BEGIN_REQUEST) | 0;
  const startedNs = numbers[1];
  const arrivedNs = numbers[2] || readableSince(socket);
  /** @type {FollowedRequest} */
  const request = {
    mark: REQUEST_MARK,
    id,
    route: 0,
    arrivedNs,
    startedNs,
    message,
    expressRoute: undefined,
    waits: undefined,
  };
  Followed.tie(message, request);
  if (!(hasFramework.get(server) ?? examine(server))) request.route = nameOfPath(message);
  // Node.js restores the context when the parser's callback returns.
  context().enterRequest(request);
}

/** @param {FollowedRequest} request @param {number} status */
function endRequest(request, status) {
  try {
    const { message } = request;
    if (message.route !== request.expressRoute) onExpressRoute(request);
    request.route ||= status === 404 ? nameOfRoute(message, '(no route)') : nameOfPath(message);
    if (request.waits !== undefined) endWaits(request);
    ask(Question.END_REQUEST, request.arrivedNs, request.startedNs, request.id, request.route, status);
  } catch {
    // The request is not counted.
  }
  // A connection or a timer that the request has made may live on, and keeps its context. Their work is no longer its own.
  request.id = request.route = 0;
  request.message = request.waits = undefined;
  context().publish();
}

/** @param {any} socket */
function readableSince(socket) {
  return ask(Question.READABLE, socket._handle?.fd ?? -1);
}

/** @param {any} message @param {string} pattern */
function nameOfRoute({ method }, pattern) {
  let known = routeNames.get(method);
  if (known === undefined) routeNames.set(method, (known = new Map()));
  let name = known.get(pattern);
  if (name === undefined) {
    if (known.size >= MAX_NAMES) known.clear();
    name = ask(Question.NAME, NameKind.ROUTE, write(`${method} ${pattern}`)) | 0;
    if (name !== 0) known.set(pattern, name);
  }
  return name;
}

/** @param {any} message */
function pathOf(message) {
  const url = String(message.originalUrl ?? message.url);
  const end = url.search(/[?#]/);
  return end < 0 ? url : url.slice(0, end);
}

/** @param {any} message */
function nameOfPath(message) {
  return nameOf(pathNames, NameKind.PATH, `${message.method} ${pathOf(message)}`);
}

/**
 * Returns whether a server runs an application of Express. Otherwise it sends its listeners' source, which has its paths.
 * @param {import('node:http').Server} server
 */
function examine(server) {
  const listeners = server.listeners('request');
  const isExpress = listeners.some((listener) => 'handle' in listener && 'mountpath' in listener);
  hasFramework.set(server, isExpress);
  const source = isExpress ? '' : listeners.join('\n').slice(0, MAX_LISTENER_LENGTH);
  // The parts overlap, so that each word is whole in one of them.
  for (let start = 0; start < source.length; start += SOURCE_PART_LENGTH - 100) {
    ask(Question.NAME, NameKind.SOURCE, write(source.slice(start, start + SOURCE_PART_LENGTH)));
  }
  return isExpress;
}

/** @param {any} fastify */
function hookFastify(fastify) {
  hasFramework.set(fastify.server, true);
  /** @type {symbol | undefined} The key of Fastify's own description of a request's route, which is cheaper than its options. */
  let key;
  /** @type {WeakMap<object, string | undefined>} */
  const patterns = new WeakMap();
  /** @param {any} own */
  function patternOf(own) {
    key ??= Object.getOwnPropertySymbols(own).find(({ description }) => description === 'fastify.context') ?? Symbol();
    const route = own[key];
    let pattern = patterns.get(route);
    if (pattern === undefined) {
      pattern = own.routeOptions?.url ?? own.routerPath;
      if (route !== undefined) patterns.set(route, pattern);
    }
    return pattern;
  }
  fastify.addHook('onRequest', (/** @type {any} */ own, /** @type {unknown} */ _, /** @type {() => void} */ done) => {
    const request = Followed.by(own.raw);
    const pattern = request && patternOf(own);
    if (request && typeof pattern === 'string') {
      request.route = nameOfRoute(own.raw, pattern);
      context().publish();
    }
    done();
  });
}

/** @param {FollowedRequest} request */
function onExpressRoute(request) {
  const { message } = request;
  request.expressRoute = message.route;
  const pattern = expressPattern(message);
  if (pattern !== undefined) request.route = nameOfRoute(message, pattern);
  context().publish();
}

/**
 * Runs the listeners of an event in the context of their request. Node.js calls them in that of the connection.
 * @param {FollowedRequest} request
 * @param {Function} emit
 * @param {object} emitter
 * @param {unknown[]} all
 */
function emitInRequest(request, emit, emitter, ...all) {
  if (context().request() === request) return apply(emit, emitter, all);
  return context().runInRequest(request, () => apply(emit, emitter, all));
}

/**
 * Returns a function that gives the `emit` which a prototype's objects would have had. Another tool may yet change the inherited one.
 * @param {object} prototype
 * @returns {() => Function}
 */
function originalEmit(prototype) {
  const inherited = /** @type {any} */ (getPrototypeOf(prototype));
  const own = Object.getOwnPropertyDescriptor(prototype, 'emit')?.value;
  return () => own ?? inherited.emit;
}

/** This waits for the first request, so that a process which is no server runs as it would have. */
function hookHttp() {
  hasHookedHttp = true;
  const { IncomingMessage, ServerResponse } = builtin?.('http') ?? {};
  // The two wrappers share no code that sees their receivers, so that V8 compiles each for one shape of object.
  const [emitOfMessage, emitOfResponse] = [IncomingMessage.prototype, ServerResponse.prototype].map(originalEmit);
  /** @this {any} @param {string} event @param {unknown[]} rest */
  function emitToMessage(event, ...rest) {
    const request = Followed.by(this);
    if (request !== undefined) {
      // In Node.js 20, a pipelined response that has no socket yet is never told that the connection has closed.
      if (event === 'close' && this.socket?.destroyed) endRequest(request, 0);
      else if (this._events[event] !== undefined) return emitInRequest(request, emitOfMessage(), this, event, ...rest);
    }
    return emitOfMessage().call(this, event, ...rest);
  }
  /** @this {any} @param {string} event @param {unknown[]} rest */
  function emitToResponse(event, ...rest) {
    const message = this.req;
    const request = typeof message === 'object' && message !== null ? Followed.by(message) : undefined;
    if (request !== undefined) {
      if (event === 'finish') endRequest(request, this.statusCode);
      else if (event === 'close') endRequest(request, 0);
      else if (this._events[event] !== undefined) return emitInRequest(request, emitOfResponse(), this, event, ...rest);
    }
    return emitOfResponse().call(this, event, ...rest);
  }
  for (const emit of [emitToMessage, emitToResponse]) defineProperty(emit, 'name', { value: 'emit' });
  defineMethod(IncomingMessage.prototype, 'emit', emitToMessage);
  defineMethod(ServerResponse.prototype, 'emit', emitToResponse);
  watchWaits();
  if ('route' in IncomingMessage.prototype) return;
  // Express assigns this property when it has matched a route.
  defineProperty(IncomingMessage.prototype, 'route', {
    configurable: true,
    get() {},
    set(/** @type {unknown} */ value) {
      defineProperty(this, 'route', { value, writable: true, enumerable: true, configurable: true });
      const request = Followed.by(this);
      if (request !== undefined) quietly(() => onExpressRoute(request));
    },
  });
}

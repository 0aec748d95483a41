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
function Existing(/** @type {object} */ object) {
  return object;
}

/** Ties a request to Node's objects for it, where the program cannot see that. */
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
function beginRequest({ request: message, response, socket, server }) {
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
  Followed.tie(response, request);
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
  fastify.addHook('onRequest', (/** @type {any} */ own, /** @type {unknown} */ _, /** @type {() => void} */ done) => {
    const request = Followed.by(own.raw);
    const pattern = request && (own.routeOptions?.url ?? own.routerPath);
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
 * Runs a message's listeners in the context of its request. Node.js calls them in that of the connection.
 * @param {object} prototype
 * @param {(request: FollowedRequest, message: any, event: unknown) => void} onEvent
 */
function bindEvents(prototype, onEvent) {
  const inherited = /** @type {any} */ (getPrototypeOf(prototype));
  const own = Object.getOwnPropertyDescriptor(prototype, 'emit')?.value;
  /** @this {any} @param {string} event */
  function emit(event) {
    const [original, all] = [own ?? inherited.emit, arguments];
    const request = Followed.by(this);
    if (request === undefined) return apply(original, this, all);
    onEvent(request, this, event);
    if (request.id === 0 || this._events[event] === undefined || context().request() === request) {
      return apply(original, this, all);
    }
    return context().runInRequest(request, () => apply(original, this, all));
  }
  defineMethod(prototype, 'emit', emit);
}

/** This waits for the first request, so that a process which is no server runs as it would have. */
function hookHttp() {
  hasHookedHttp = true;
  const { IncomingMessage, ServerResponse } = builtin?.('http') ?? {};
  // In Node.js 20, a pipelined response that has no socket yet is never told that the connection has closed.
  bindEvents(IncomingMessage.prototype, (request, message, event) => {
    if (event === 'close' && message.socket?.destroyed) endRequest(request, 0);
  });
  bindEvents(ServerResponse.prototype, (request, response, event) => {
    if (event === 'finish') endRequest(request, response.statusCode);
    else if (event === 'close') endRequest(request, 0);
  });
  watchWaits();
  if ('route' in IncomingMessage.prototype) return;
  // Express assigns this property when it has matched a route.
  defineProperty(IncomingMessage.prototype, 'route', {
    configurable: true,
    set(/** @type {unknown} */ value) {
      defineProperty(this, 'route', { value, writable: true, enumerable: true, configurable: true });
      const request = Followed.by(this);
      if (request !== undefined) quietly(() => onExpressRoute(request));
    },
  });
}

// Finds the whole pattern of a route of Express. A route knows only its own part, and the request has only the text that the
// routers above it have matched, which may hold a user's name or a token.
'use strict';

const MAX_ROUTER_DEPTH = 16;
const MAX_LITERAL_LENGTH = 48;

/** @type {WeakMap<object, ExpressLayer[][]>} For each route, the layers that mount its router, for each way to reach it. */
const mountsOfRoutes = new WeakMap();

/**
 * Returns nothing if the property `route` is not that of Express.
 * @param {any} message
 */
function expressPattern(message) {
  const { route, app } = message;
  if (typeof app?.path !== 'function' || route?.path === undefined) return undefined;
  let ways = mountsOfRoutes.get(route);
  if (ways === undefined) mountsOfRoutes.set(route, (ways = waysTo(route, app, 0)));
  // An application that is mounted in another knows the pattern of that.
  const outer = segmentsOf(app.path());
  // Express takes the base back when a route fails, and then only the whole path is left.
  const base = segmentsOf(message.baseUrl ?? '');
  const candidates = base.length > 0 ? [base] : [base, segmentsOf(pathOf(message))];
  let mounted;
  for (const segments of candidates) {
    for (const layers of ways) mounted ??= patternOfMounts(layers, segments.slice(outer.length), segments === base);
  }
  const prefix = [...outer, ...(mounted ?? ['*'])].map((segment) => `/${segment}`).join('');
  const own = String(route.path);
  return prefix !== '' && own === '/' ? prefix : prefix + own;
}

/** @param {string} path */
function segmentsOf(path) {
  return path.split('/').filter((segment) => segment !== '');
}

/**
 * @param {object} route
 * @param {any} handler A router, an application, or any other middleware.
 * @param {number} depth
 * @returns {ExpressLayer[][]}
 */
function waysTo(route, handler, depth) {
  // In Express 4, reading an application's `router` throws.
  const router = 'lazyrouter' in handler ? handler._router : (handler.router ?? handler);
  if (depth > MAX_ROUTER_DEPTH || !Array.isArray(router?.stack)) return [];
  return router.stack.flatMap((/** @type {ExpressLayer} */ layer) => {
    if (layer.route) return layer.route === route ? [[]] : [];
    return waysTo(route, layer.handle, depth + 1).map((inner) => [layer].concat(inner));
  });
}

/**
 * Returns nothing unless the layers match the start of the segments, or with `isWhole` all of them.
 * @param {ExpressLayer[]} layers
 * @param {string[]} segments
 * @param {boolean} isWhole
 */
function patternOfMounts(layers, segments, isWhole) {
  /** @type {string[]} */
  const pattern = [];
  let used = 0;
  for (const layer of layers) {
    const found = match(layer, segments.slice(used));
    if (found === undefined) return undefined;
    const own = segments.slice(used, (used += found.length));
    const inferred = () => own.map((_, index) => patternOfSegment(layer, own, index, found.params));
    pattern.push(...(typeof found.pattern === 'string' ? segmentsOf(found.pattern) : inferred()));
  }
  return isWhole && used < segments.length ? undefined : pattern;
}

/**
 * Matches on a stand-in, since before Express 5.3 a layer stores its result in itself.
 * @param {ExpressLayer} layer
 * @param {string[]} segments
 */
function match(layer, segments) {
  const trial = /** @type {ExpressLayer} */ (Object.create(layer));
  const result = trial.match(`/${segments.join('/')}`);
  if (result === false) return undefined;
  const { path, params, pattern } = result === true ? trial : result;
  return { length: segmentsOf(path).length, params, pattern };
}

/**
 * An older layer does not keep its pattern, and a regular expression is none. So a segment counts as literal text only if the layer no longer matches once that is changed.
 * @param {ExpressLayer} layer
 * @param {string[]} segments
 * @param {number} index
 * @param {Record<string, unknown>} params
 */
function patternOfSegment(layer, segments, index, params) {
  const segment = segments[index];
  // Each change stays within its class of characters, for a pattern such as a hexadecimal number.
  const other = (/** @type {string} */ letter) =>
    ({ 0: '1', a: 'b', A: 'B' })[letter] ?? (letter < 'A' ? '0' : letter < 'a' ? 'A' : 'a');
  const variants = Array.from(segment.matchAll(/[0-9a-z]/gi), ({ 0: letter, index: at }) => {
    return segment.slice(0, at) + other(letter) + segment.slice(at + 1);
  });
  if (variants.length > MAX_LITERAL_LENGTH) return '*';
  for (const variant of [`${segment}a`, ...variants]) {
    /** @type {ReturnType<typeof match>} */
    let changed;
    try {
      changed = match(layer, segments.with(index, variant));
    } catch {
      // Only a parameter is decoded, and so only a parameter can have a broken escape.
      return '*';
    }
    if (changed?.length !== segments.length) continue;
    const { params: others } = changed;
    const names = Object.keys(params).filter((name) => String(params[name]) !== String(others[name]));
    return names.length === 1 && !/^\d/.test(names[0]) ? `:${names[0]}` : '*';
  }
  // A layer usually ignores case, and the client's spelling must not make routes of its own.
  const lower = segment.toLowerCase();
  return lower === segment || match(layer, segments.with(index, lower)) ? lower : segment;
}

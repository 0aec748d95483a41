// Carries the current request and tags across callbacks and awaits, to where a sample can read them.
// `skink-v8/src/purpose.rs` has the other side, and relies on the order of the first properties of both.
'use strict';

const REQUEST_MARK = 0x536b6e52;
const TAGS_MARK = 0x536b6e54;
const MAX_TAGS = 16;

/** @type {Context | undefined} */
let startedContext;
/** @type {Map<string, number> | undefined} */
let tagNames;

/** The first call turns on what Node.js needs for it. */
function context() {
  if (startedContext === undefined) {
    const hooks = builtin?.('async_hooks');
    startedContext = contextInFrames(hooks) ?? contextInHooks(hooks);
  }
  return startedContext;
}

/**
 * From Node.js 24, V8 itself carries the stores of `AsyncLocalStorage`. Returns nothing where it does not.
 * @param {typeof import('node:async_hooks')} hooks
 * @returns {Context | undefined}
 */
function contextInFrames({ AsyncLocalStorage }) {
  const [requests, tags] = [new AsyncLocalStorage(), new AsyncLocalStorage()];
  // Only the kind that is built on hooks has this property.
  if ('kResourceStore' in tags) return undefined;
  const probe = { mark: TAGS_MARK, name: REQUEST_MARK };
  if (!tags.run(probe, () => ask(Question.FIND_PURPOSE, probe.name))) return undefined;
  return {
    request: () => requests.getStore(),
    tags: () => tags.getStore(),
    enterRequest: (request) => requests.enterWith(request),
    runInRequest: (request, work) => requests.run(request, work),
    runWithTags: (own, work) => tags.run(own, work),
    publish() {},
  };
}

/**
 * Has every asynchronous resource remember the context in which it was made.
 * @param {typeof import('node:async_hooks')} hooks
 * @returns {Context}
 */
function contextInHooks({ createHook, executionAsyncResource }) {
  /** @typedef {{ request?: FollowedRequest, tags?: Tags }} Frame */
  const key = Symbol('skink');
  const purpose = new Int32Array(mailbox, PURPOSE_OFFSET, 3);
  /** @type {Frame} */
  const empty = { request: undefined, tags: undefined };
  let current = empty;
  /** @type {Frame[]} */
  const outer = [];

  /** A sample may come between any two stores, and must not pair one request with another's route. */
  function publish() {
    const { request, tags } = current;
    purpose[0] = 0;
    purpose[1] = request === undefined ? 0 : request.route;
    purpose[2] = tags === undefined ? 0 : tags.name;
    purpose[0] = request === undefined ? 0 : request.id;
  }
  /** @param {Frame} frame */
  function enter(frame) {
    if (frame === current) return;
    current = frame;
    publish();
  }
  /** @template T @param {Frame} frame @param {() => T} work */
  function run(frame, work) {
    const before = current;
    enter(frame);
    try {
      return work();
    } finally {
      enter(before);
    }
  }

  createHook({
    init(_id, _type, _trigger, /** @type {any} */ resource) {
      // Node.js reuses some resources, which must not keep their last context.
      if (current !== empty || resource[key] !== undefined) resource[key] = current;
    },
    before() {
      outer.push(current);
      enter(/** @type {any} */ (executionAsyncResource())[key] ?? empty);
    },
    after: () => enter(outer.pop() ?? empty),
  }).enable();
  ask(Question.FIND_PURPOSE, 0);
  return {
    request: () => current.request,
    tags: () => current.tags,
    enterRequest: (request) => enter({ request, tags: current.tags }),
    runInRequest: (request, work) => run({ request, tags: current.tags }, work),
    runWithTags: (tags, work) => run({ request: current.request, tags }, work),
    publish,
  };
}

/**
 * @template T
 * @param {[string, string][]} added
 * @param {() => T} work
 */
function withTags(added, work) {
  const values = new Map([...(context().tags()?.values ?? []), ...added]);
  // If nested calls add up to more tags than fit in the mailbox, the innermost are kept.
  const text = Array.from(values, ([key, value]) => `${key}\0${value}\0`)
    .slice(-MAX_TAGS)
    .join('');
  const name = nameOf((tagNames ??= new Map()), NameKind.TAGS, text);
  return context().runWithTags({ mark: TAGS_MARK, name, values }, work);
}

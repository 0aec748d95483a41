// The agent joins the files of this folder into one function, and calls `install`. It runs in every Node.js that is
// recorded, so it loads no module, adds no global, and lets no error reach the program.
'use strict';

/** What the agent can be asked. `src/v8/hooks/mailbox.rs` describes each. */
const Question = {
  NOW: 0,
  MARK: 1,
  NAME: 2,
  BEGIN_REQUEST: 3,
  READABLE: 4,
  END_REQUEST: 5,
  WAITED: 6,
  ORIGIN: 7,
  FIND_PURPOSE: 8,
  OVERRIDE: 9,
  FLUSH: 10,
  SAMPLE_ALLOCATIONS: 11,
};
const NameKind = { ROUTE: 0, PATH: 1, TAGS: 2, SOURCE: 3 };

const PURPOSE_OFFSET = 64;
const TEXT_OFFSET = 128;
/** A table of names is emptied at this size. The recorder keeps a name for much longer after it was last used. */
const MAX_NAMES = 4096;

const { apply, defineProperty, deleteProperty, getPrototypeOf, setPrototypeOf } = Reflect;

/** @type {ArrayBuffer} */
let mailbox;
/** @type {Float64Array} A question's arguments, and then its answers. */
let numbers;
/** @type {() => void} */
let callAgent;
/** @type {Buffer | undefined} */
let textBuffer;
/** @type {((id: string) => any) | undefined} Returns one of Node's own modules. */
let builtin;

/**
 * Returns the first answer.
 * @param {number} question
 */
function ask(question, first = 0, second = 0, third = 0, fourth = 0, fifth = 0) {
  numbers[0] = question;
  numbers[1] = first;
  numbers[2] = second;
  numbers[3] = third;
  numbers[4] = fourth;
  numbers[5] = fifth;
  callAgent();
  return numbers[0];
}

/**
 * Leaves as much of a text in the mailbox as fits, and returns its length.
 * @param {string} text
 */
function write(text) {
  textBuffer ??= Buffer.from(mailbox, TEXT_OFFSET);
  return textBuffer.write(text);
}

/**
 * Returns the number by which the recorder knows a text, or 0 if it could not be told.
 * @param {Map<string, number>} known
 * @param {number} kind
 * @param {string} text
 */
function nameOf(known, kind, text) {
  let name = known.get(text);
  if (name === undefined) {
    if (known.size >= MAX_NAMES) known.clear();
    name = ask(Question.NAME, kind, write(text)) | 0;
    if (name !== 0) known.set(text, name);
  }
  return name;
}

/**
 * Gives an object a method that does not show among its keys.
 * @param {object} owner
 * @param {PropertyKey} key
 * @param {Function} value
 */
function defineMethod(owner, key, value) {
  defineProperty(owner, key, { value, writable: true, configurable: true });
}

/**
 * Runs work that the program must not notice, even if it fails.
 * @param {() => void} work
 */
function quietly(work) {
  try {
    work();
  } catch {
    // The profile only lacks what the work would have added.
  }
}

/**
 * Calls `work` once Node's own modules can be loaded, which is before the program runs.
 * @param {() => void} work
 */
function withBuiltins(work) {
  if (builtin !== undefined) {
    // Some modules need native state that Node.js has yet to restore from its snapshot. It has when it sets the arguments.
    const { argv } = process;
    defineProperty(process, 'argv', {
      configurable: true,
      get: () => argv,
      set(/** @type {string[]} */ value) {
        defineProperty(process, 'argv', { value, writable: true, enumerable: true, configurable: true });
        quietly(work);
      },
    });
    return;
  }
  // A version without `getBuiltinModule` shows its loader when it assigns `Module.builtinModules`.
  defineProperty(Function.prototype, 'builtinModules', {
    configurable: true,
    set(/** @type {unknown} */ value) {
      deleteProperty(Function.prototype, 'builtinModules');
      const loader = Object.assign(/** @type {any} */ (this), { builtinModules: value });
      builtin = (id) => loader._load(`node:${id}`);
      quietly(work);
    },
  });
}

/**
 * Returns what the npm package uses. Its `version` changes whenever the rest does.
 * @param {boolean} isLate Whether the program is running already. The package then brings its `require`.
 * @param {boolean} wantsAllocations
 * @param {ArrayBuffer} buffer
 * @param {() => void} nativeFunction
 */
function install(isLate, wantsAllocations, buffer, nativeFunction) {
  [mailbox, numbers, callAgent] = [buffer, new Float64Array(buffer, 0, 8), nativeFunction];
  builtin = process.getBuiltinModule;
  quietly(watchConsoleTimers);
  quietly(watchUserTiming);
  const wantsRequests = typeof followRequests === 'function';
  const start = () => {
    if (wantsAllocations) ask(Question.SAMPLE_ALLOCATIONS);
    if (wantsRequests) followRequests();
  };
  let awaitsModules = isLate;
  if (!isLate && (wantsRequests || wantsAllocations)) quietly(() => withBuiltins(start));
  return {
    version: 1,
    /** Every copy of the package in this thread keeps its state here. */
    state: {},
    /** @param {(id: string) => any} require */
    useModules(require) {
      builtin ??= require;
      if (awaitsModules) start();
      awaitsModules = false;
    },
    withTags,
    /** @param {string} name @param {string} detail */
    mark(name, detail) {
      const now = ask(Question.NOW);
      sendMarker(name, detail, now, now);
    },
    override: (/** @type {number} */ value) => ask(Question.OVERRIDE, value),
    flush: () => ask(Question.FLUSH),
  };
}

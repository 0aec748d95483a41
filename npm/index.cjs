// The JavaScript API of Skink. `index.d.ts` describes it.
'use strict';

const { spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { binaryFolder } = require('./platform.cjs');

/** The version of what the agent exports. */
const HOOKS_VERSION = 1;
/** The values of the agent's `SamplingOverride`. */
const Override = { NONE: 0, SAMPLED: 1, PAUSED: 2 };
const DEFAULT_PROFILE = 'profile.json.gz';
/** All the tags of a sample, or a marker's name and detail, must fit in 4 KiB. */
const MAX_TAGS = 16;
const MAX_TAG_BYTES = 125;

/**
 * Test runners load this file more than once, so the agent keeps this for all its copies.
 * @typedef {object} State
 * @property {string} [recorderOptions] Those of the recorder that this thread has started. Without one, the recording is another's.
 * @property {boolean} [isStarted]
 */

/**
 * @typedef {object} Hooks
 * @property {number} version
 * @property {State} state
 * @property {(require: (id: string) => unknown) => void} useModules
 * @property {<T>(tags: [string, string][], work: () => T) => T} withTags
 * @property {(name: string, detail: string) => void} mark
 * @property {(override: number) => void} override
 * @property {() => void} flush
 */

/** @type {Hooks | null | undefined} It is null once the process is known to have no agent. */
let loadedHooks;

/** @type {string | undefined} It is found when it is first needed, so that the package loads on any platform. */
let binary;

/** @param {string[]} words */
function skink(...words) {
  binary ??= path.join(binaryFolder(), 'skink');
  const { error, status, stdout, stderr } = spawnSync(binary, words, {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  if (error) throw new Error(`Skink cannot run ${binary}: ${error.message}`, { cause: error });
  if (status !== 0) throw new Error(stderr.trim() || 'skink was ended by a signal');
  return stdout;
}

/** @param {string[]} words */
function control(...words) {
  skink('ctl', String(process.pid), ...words);
}

/**
 * @param {string} agent
 * @param {string} [session]
 */
function load(agent, session) {
  const addon = { exports: /** @type {any} */ ({ session }) };
  process.dlopen(addon, agent);
  if (addon.exports.version === undefined) {
    throw new Error(`Skink cannot record this process. It follows Node.js 20 to 26, and this is ${process.version}.`);
  }
  if (addon.exports.version !== HOOKS_VERSION) {
    throw new Error(
      'The package skink-profiler and the `skink record` that runs this program are of different releases.',
    );
  }
  /** @type {Hooks} */
  const loaded = addon.exports;
  loaded.useModules(require);
  return loaded;
}

/** Loads the agent that is in the process already, if there is one. Another thread may have brought it. */
function findHooks() {
  loadedHooks = null;
  const maps = process.platform === 'linux' ? fs.readFileSync('/proc/self/maps', 'utf8') : '';
  const agent = /^\S+ r-xp \S+ \S+ \S+ +(\/.*\/libskink-agent-[^/\s]*\.so)/m.exec(maps)?.[1];
  if (agent === undefined || !maps.includes('/memfd:skink-')) return null;
  return (loadedHooks = load(agent));
}

/** Tags and marks stay in a program that is not recorded, so they never fail for want of a recording. */
function hooksIfAny() {
  try {
    return loadedHooks === undefined ? findHooks() : loadedHooks;
  } catch {
    return null;
  }
}

/** @param {import('./index.js').StartOptions} options */
function hostArguments({ rate, keepMs, requests, alloc, ...others }) {
  const [unknown] = Object.keys(others);
  if (unknown !== undefined) throw new TypeError(`start has no option ${unknown}. It has rate, keepMs, requests and alloc.`);
  if (rate !== undefined && !(Number.isInteger(rate) && rate >= 1 && rate <= 10_000)) {
    throw new RangeError('rate must be a whole number from 1 to 10000.');
  }
  if (keepMs !== undefined && !(Number.isSafeInteger(keepMs) && keepMs >= 10)) {
    throw new RangeError('keepMs must be a whole number of at least 10.');
  }
  return [`--rate=${rate ?? 1000}`, ...(keepMs ? [`--keep-ms=${keepMs}`] : []), ...(requests ? ['--requests'] : []), ...(alloc ? ['--alloc'] : [])];
}

/** @type {typeof import('./index.js').start} */
function start(options = {}) {
  const words = hostArguments(options);
  let hooks = loadedHooks ?? findHooks();
  if (hooks?.state.isStarted) throw new Error('Skink has been started already.');
  if (hooks === null) {
    const { agent, session } = JSON.parse(skink('host', String(process.pid), ...words));
    hooks = loadedHooks = load(agent, session);
    hooks.state.recorderOptions = words.join(' ');
  }
  const { recorderOptions } = hooks.state;
  if (recorderOptions === undefined) {
    hooks.override(Override.SAMPLED);
  } else {
    if (words.join(' ') !== recorderOptions)
      throw new Error('The options of the first start hold for the life of the process.');
    hooks.override(Override.PAUSED);
    control('start');
    control('clear');
    hooks.override(Override.NONE);
  }
  hooks.state.isStarted = true;
}

/** @type {typeof import('./index.js').stop} */
function stop() {
  const hooks = hooksIfAny();
  if (!hooks?.state.isStarted) return;
  hooks.state.isStarted = false;
  const isOwn = hooks.state.recorderOptions !== undefined;
  hooks.override(isOwn ? Override.PAUSED : Override.NONE);
  if (isOwn) control('stop');
}

/** @type {typeof import('./index.js').save} */
function save(file = DEFAULT_PROFILE) {
  const hooks = loadedHooks ?? findHooks();
  if (hooks === null) throw new Error('There is nothing to save, since Skink has not been started.');
  const whole = path.resolve(file);
  hooks.flush();
  control('dump', '--output', whole);
  return whole;
}

/** @type {typeof import('./index.js').profile} */
function profile(work, { output, ...options } = {}) {
  const finish = () => {
    stop();
    save(output);
  };
  /** The work's own error matters more than one in saving its profile. @param {unknown} error */
  const fail = (error) => {
    try {
      finish();
    } catch (cause) {
      process.emitWarning(/** @type {Error} */ (cause));
    }
    throw error;
  };
  if (typeof work !== 'function') throw new TypeError('profile takes a function.');
  start(options);
  /** @type {any} */
  let result;
  try {
    result = work();
  } catch (error) {
    fail(error);
  }
  if (typeof result?.then === 'function') return result.then((/** @type {unknown} */ value) => (finish(), value), fail);
  finish();
  return result;
}

/** Cuts a text to its limit, at the end of a character. @param {unknown} value */
function tagText(value) {
  const text = String(value).replaceAll('\0', '');
  if (3 * text.length <= MAX_TAG_BYTES) return text;
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(MAX_TAG_BYTES)).read);
}

/** @type {typeof import('./index.js').withTags} */
function withTags(tags, work) {
  const entries = Object.entries(tags).filter(([, value]) => value !== undefined);
  if (entries.length > MAX_TAGS) throw new RangeError(`A sample can have at most ${MAX_TAGS} tags.`);
  const hooks = hooksIfAny();
  if (hooks === null) return work();
  return hooks.withTags(
    entries.map(([key, value]) => [tagText(key), tagText(value)]),
    work,
  );
}

/** @type {typeof import('./index.js').mark} */
function mark(name, detail = '') {
  hooksIfAny()?.mark(String(name).replaceAll('\0', ''), String(detail));
}

module.exports = { start, stop, save, profile, withTags, mark };

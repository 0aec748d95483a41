// What the page shows, as the fragment of its address, so that reloading, Back and a pasted link work.

import { ROOT } from './call-tree.js';

/** @import { Profile, Range, Tag } from './profile.js' */
/**
 * @typedef {object} State
 * @property {string} tab
 * @property {string} search
 * @property {?Range} range It is as the user gave it, so it may be wrong.
 * @property {?Range} view The time that the timeline is zoomed in on.
 * @property {?string[]} threads The keys of the chosen tracks, or `null` for the default.
 * @property {?Tag} tag
 * @property {?number} func The selected function, or `null` for the default.
 * @property {?number} line The line of it to scroll to.
 * @property {?number} node The selected node of the call tree.
 * @property {number} zoom The node that the flame graph is zoomed in on.
 * @property {boolean} native
 * @property {boolean} internals
 * @property {boolean} async
 * @property {boolean} group
 * @property {boolean} color
 */

const SWITCHES = /** @type {const} */ (['native', 'internals', 'async', 'group', 'color']);
const NUMBERS = /** @type {const} */ (['line', 'node', 'zoom']);
/** Browsers refuse more than about ten changes of the address a second, and a held key makes more. */
const LEAST_GAP_MS = 150;

export class Address {
  #profile;
  #defaults;
  /** What made the newest entry of the history. @type {?string} */
  #lastGesture = null;
  #lastWritten = -Infinity;
  /** @type {?{ url: URL, timer: number }} */
  #pending = null;

  /** @param {Profile} profile @param {State} defaults @param {() => void} onChange */
  constructor(profile, defaults, onChange) {
    this.#profile = profile;
    this.#defaults = defaults;
    addEventListener('popstate', () => {
      clearTimeout(this.#pending?.timer);
      [this.#pending, this.#lastGesture] = [null, null];
      onChange();
    });
  }

  /** Returns the state in the address, and a sentence for what it names that the profile lacks. */
  read() {
    const parameters = new URLSearchParams(location.hash.slice(1));
    const [tab, search, threads, name, key] = ['tab', 'search', 'threads', 'function', 'tag'].map((own) =>
      parameters.get(own),
    );
    const func =
      name === null ? null : this.#namesakes(name, parameters.get('at') ?? '')[Number(parameters.get('nth'))];
    /** @type {State} */
    const state = {
      ...this.#defaults,
      tab: tab ?? this.#defaults.tab,
      search: search ?? '',
      range: readRange(parameters.get('range')),
      view: readRange(parameters.get('view')),
      threads: threads?.split('_').filter(Boolean) ?? null,
      tag: key === null ? null : [key, parameters.get('value') ?? ''],
      func: func ?? null,
    };
    for (const own of SWITCHES) if (parameters.has(own)) state[own] = parameters.get(own) === '1';
    for (const own of NUMBERS) if (/^\d+$/.test(parameters.get(own) ?? '')) state[own] = Number(parameters.get(own));
    if (func !== undefined) return { state, complaint: null };
    // The address is of another profile, so its nodes mean nothing here.
    const complaint = `The address names a function that this profile does not have: ${name}`;
    return { state: { ...state, line: null, node: null, zoom: ROOT }, complaint };
  }

  /**
   * Adds an entry to the history. A run of changes by one gesture, such as typing, shares an entry.
   * @param {State} state @param {?string} gesture
   */
  write(state, gesture) {
    const url = new URL(location.href);
    url.hash = this.#parameters(state).toString();
    if (url.hash === (this.#pending?.url ?? location).hash) return;
    if (gesture === null || gesture !== this.#lastGesture) {
      this.#flush();
      history.pushState(null, '', url);
    } else {
      const wait = this.#lastWritten + LEAST_GAP_MS - performance.now();
      this.#pending = { url, timer: this.#pending?.timer ?? setTimeout(() => this.#flush(), wait) };
    }
    this.#lastGesture = gesture;
  }

  #flush() {
    if (!this.#pending) return;
    clearTimeout(this.#pending.timer);
    history.replaceState(null, '', this.#pending.url);
    [this.#pending, this.#lastWritten] = [null, performance.now()];
  }

  /** @param {State} state */
  #parameters(state) {
    const [parameters, defaults] = [new URLSearchParams(), this.#defaults];
    for (const own of /** @type {const} */ (['tab', 'search'])) {
      if (state[own] !== defaults[own]) parameters.set(own, state[own]);
    }
    for (const own of /** @type {const} */ (['range', 'view'])) {
      if (state[own]) parameters.set(own, `${state[own].start / 1e6}_${state[own].end / 1e6}`);
    }
    if (state.threads) parameters.set('threads', state.threads.join('_'));
    state.tag?.forEach((text, index) => parameters.set(['tag', 'value'][index], text));
    if (state.func !== null) {
      const { name, place } = this.#profile.functions[state.func];
      const nth = this.#namesakes(name, place).indexOf(state.func);
      parameters.set('function', name);
      if (place) parameters.set('at', place);
      if (nth > 0) parameters.set('nth', String(nth));
    }
    for (const own of [...NUMBERS, ...SWITCHES]) {
      if (state[own] !== defaults[own]) parameters.set(own, String(Number(state[own])));
    }
    return parameters;
  }

  /** A function is identified by its name and place, which outlast its index if the program is recorded again. @param {string} name @param {string} place */
  #namesakes(name, place) {
    return this.#profile.functions.flatMap((func, index) => (func.name === name && func.place === place ? index : []));
  }
}

/** Reads two times in seconds. One that is not a number is left for the page to flag. @param {?string} text @returns {?Range} */
function readRange(text) {
  if (text === null) return null;
  const [start, end = NaN] = text.split('_').map((seconds) => microseconds(seconds ? Number(seconds) : NaN));
  return { start, end };
}

/** Converts without the error of binary fractions, to the nearest nanosecond. @param {number} seconds */
export function microseconds(seconds) {
  return Math.round(seconds * 1e9) / 1000;
}

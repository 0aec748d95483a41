// The tables that `src/tables.rs` writes. Times are in microseconds, and weights in the unit of the profile.

import { amount, percent } from './format.js';

/** @import { Unit } from './format.js' */
/**
 * @typedef {{ name: string, color: string }} Paint
 * A function's kind is `guest`, `native` or `note`. Its package is an index into `packages`.
 * @typedef {{ package: number, origin: 'own' | 'dependency' | 'runtime' }} Owner
 * @typedef {Owner & { name: string, place: string, kind: string, file: ?string, line: ?number, length: number }} Func
 * @typedef {{ kind: 'gc' | 'deopt' | 'other', text: string, start: number, end: number }} Marker
 * @typedef {{ name: string, process: string, processName: string, tid: number, markers: Marker[] }} ThreadInfo
 * A thread's `weights` and `total` are those of the samples with the chosen tag.
 * @typedef {Record<'stacks' | 'contexts', Int32Array> & Record<'weights' | 'allWeights' | 'times', Float64Array>} Samples
 * `longest` is the largest weight. From `logEnd` on, a trace does not know when the thread's calls happened.
 * @typedef {ThreadInfo & Samples & { total: number, longest: number, logEnd: number }} Thread
 * A stack that is merged has no frame of its own, and its weight is its parent's.
 * @typedef {{ parents: Int32Array, frames: Int32Array, isMerged: Uint8Array }} Stacks
 * @typedef {[key: string, value: string]} Tag
 * @typedef {{ start: number, end: number }} Range
 * @typedef {{ length: number, digits: string }} Packed
 * A curve has each value from its time on. Its colour is the name of one of the theme's.
 * @typedef {{ name: string, color: string }} CurveInfo
 * @typedef {CurveInfo & Record<'times' | 'bytes', Float64Array>} Curve
 * @typedef {{ tid: number, process: string, peak: number, end: number }} MemoryInfo
 * @typedef {MemoryInfo & { curves: Curve[] }} MemoryRow
 * @typedef {MemoryInfo & { curves: (CurveInfo & Record<'times' | 'bytes', Packed>)[] }} PackedMemoryRow
 *
 * @typedef {object} Tables
 * @property {Unit} unit What the weights count.
 * @property {boolean} hasTimeline
 * @property {boolean} hasIntervals
 * @property {number} duration
 * @property {number} interval
 * @property {Paint[]} paints
 * @property {string[]} tiers
 * @property {Func[]} functions
 * @property {Record<'func' | 'paint' | 'tier' | 'line' | 'inlined', number[]>} frames
 * @property {Packed} stackOffsets
 * @property {Packed} stackFrames
 * @property {Packed} stackFolds
 * @property {string[]} packages
 * @property {(ThreadInfo & Record<'stacks' | 'weights' | 'gaps' | 'contexts', Packed>)[]} threads
 * @property {{ rows: PackedMemoryRow[], leftOut: number }} memory
 * @property {Tag[]} tags
 * @property {number[][]} contexts
 * @property {Record<string, Record<number, [skipped: number, text: string]>>} sources
 */

export const NONE = -1;

export class Profile {
  #folds;

  /** @param {Tables} tables */
  constructor(tables) {
    this.unit = tables.unit;
    this.hasTimeline = tables.hasTimeline;
    this.hasIntervals = tables.hasIntervals;
    this.packages = tables.packages;
    this.#folds = tables.stackFolds;
    this.hasInternals = tables.stackFolds.length > 0;
    this.interval = tables.interval;
    this.paints = tables.paints;
    this.tiers = tables.tiers;
    this.frames = tables.frames;
    this.sources = new Map(Object.entries(tables.sources));
    this.stackFrames = unpack(tables.stackFrames, Int32Array);
    this.stackParents = unpack(tables.stackOffsets, Int32Array).map((offset, stack) =>
      offset ? stack - offset : NONE,
    );
    this.threads = tables.threads.map(withTimes);
    this.memory = tables.memory.rows.map(withCurves);
    this.memoryRowsLeftOut = tables.memory.leftOut;
    this.showsTimeline = this.hasTimeline || (this.unit === 'bytes' && this.memory.length > 0);
    this.tags = tables.tags;
    /** The indexes of the tags of each context. The first is for samples without any. */
    this.contexts = [[], ...tables.contexts];
    this.duration = this.threads.reduce((end, { times }) => Math.max(end, (times.at(-1) ?? 0) + 1), tables.duration);
    this.hasGuests = tables.functions.some((func) => func.kind === 'guest');
    /** The function that stands below each awaiting caller, or `NONE`. */
    this.asyncNote = tables.functions.findIndex(({ kind, name }) => kind === 'note' && name === '[async]');
    /** The function that stands between a job's work and the callers that queued it, or `NONE`. */
    this.poolNote = tables.functions.findIndex(({ kind, name }) => kind === 'note' && name === '[thread pool]');
    if (!this.hasTimeline) this.poolNote = NONE;

    /** From this index on, each package has a pseudo-function, for the tree that is grouped by package. */
    this.firstPackage = tables.functions.length;
    /** From this index on, each paint has a pseudo-function for the native code that no guest function called. */
    this.firstStandIn = this.firstPackage + this.packages.length;
    /** @type {Omit<Func, 'name'>} */
    const nowhere = { place: '', kind: 'note', file: null, line: null, length: 0, package: NONE, origin: 'runtime' };
    const origins = new Map(
      tables.functions.filter(({ origin }) => origin !== 'runtime').map((func) => [func.package, func.origin]),
    );
    this.functions = tables.functions.concat(
      this.packages.map((name, index) => ({
        ...nowhere,
        name,
        package: index,
        origin: origins.get(index) ?? 'runtime',
      })),
      this.paints.map(({ name }) => ({ ...nowhere, name: `[${name}]` })),
    );
  }

  /** Returns the stacks as they were, or with Node's internal frames folded. `src/folds.rs` describes the column. @param {boolean} showsInternals @returns {Stacks} */
  stacks(showsInternals) {
    const [MERGED, LOADER, KINDS] = [1, 2, 3];
    const isMerged = new Uint8Array(this.stackParents.length);
    if (showsInternals || !this.hasInternals) return { parents: this.stackParents, frames: this.stackFrames, isMerged };
    const [parents, frames] = [unpack(this.#folds, Int32Array), this.stackFrames.slice()];
    for (let stack = 0; stack < parents.length; stack++) {
      const kind = parents[stack] % KINDS;
      const offset = (parents[stack] - kind) / KINDS;
      parents[stack] = offset ? stack - offset : NONE;
      if (kind === MERGED) isMerged[stack] = 1;
      if (kind === LOADER) frames[stack] = this.frames.func.length - 1;
    }
    return { parents, frames, isMerged };
  }

  /** Returns what stands for a function when the tree is grouped by package. A note such as a wait stays itself, except for the module loader's. @param {number} func */
  groupOf(func) {
    const { kind, file, package: index } = this.functions[func];
    return kind === 'note' && file === null && func !== this.firstPackage - 1 ? func : this.firstPackage + index;
  }

  /** Returns a function's name, with its file if the name alone says little, as `(anonymous)` does. @param {number} func */
  labelOf(func) {
    const { name, place, file } = this.functions[func];
    return file !== null && /^[([]/.test(name) ? `${name} ${place.split('/').at(-1)}` : name;
  }

  /** @param {Func} func */
  placeAndPackage({ place, file, package: index, origin }) {
    const name = this.packages[index];
    return file === null || origin === 'runtime' || name.startsWith('(') ? place : `${place}, in ${name}`;
  }

  /** Leaves only the samples with this tag their weight, or with `null` all. @param {?Tag} tag */
  chooseTag(tag) {
    const index = this.tags.findIndex(([key, value]) => key === tag?.[0] && value === tag[1]);
    const isChosen = this.contexts.map((tags) => tags.includes(index));
    for (const thread of this.threads) {
      const { allWeights, contexts } = thread;
      if (!tag && thread.weights === allWeights) continue;
      thread.weights = tag ? allWeights.map((weight, sample) => (isChosen[contexts[sample]] ? weight : 0)) : allWeights;
      thread.total = thread.weights.reduce((sum, weight) => sum + weight, 0);
    }
  }

  /** @param {number} weight */
  amount(weight) {
    return amount(weight, this.unit);
  }

  /** @param {number} part @param {number} whole */
  amountAndShare(part, whole) {
    return `${this.amount(part)} (${percent(part, whole)})`;
  }
}

/** @param {Tables['threads'][0]} thread @returns {Thread} */
function withTimes({ gaps, ...thread }) {
  const [times, weights] = [gaps, thread.weights].map((column) => unpack(column, Float64Array));
  let [time, total, longest] = [0, 0, 0];
  for (let sample = 0; sample < times.length; sample++) {
    times[sample] = time += times[sample];
    total += weights[sample];
    if (weights[sample] > longest) longest = weights[sample];
  }
  const [stacks, contexts] = [thread.stacks, thread.contexts].map((column) => unpack(column, Int32Array));
  return { ...thread, stacks, contexts, weights, allWeights: weights, times, total, longest, logEnd: Infinity };
}

/** @param {PackedMemoryRow} row @returns {MemoryRow} */
function withCurves(row) {
  const curves = row.curves.map((curve) => {
    const [times, bytes] = [curve.times, curve.bytes].map((column) => unpack(column, Float64Array));
    return { ...curve, times, bytes };
  });
  return { ...row, curves };
}

/**
 * `src/packed.rs` describes the digits.
 * @template {Int32Array | Float64Array} Numbers
 * @param {Packed} packed @param {new (length: number) => Numbers} Kind
 */
export function unpack({ length, digits }, Kind) {
  const [BASE, LAST_ZERO, OTHER_ZERO] = [31, 61, 93];
  const [numbers, bytes] = [new Kind(length), new TextEncoder().encode(digits)];
  for (let index = 0, count = 0, number = 0; index < bytes.length; index++) {
    const isLast = bytes[index] < OTHER_ZERO;
    number = number * BASE + bytes[index] - (isLast ? LAST_ZERO : OTHER_ZERO);
    if (!isLast) continue;
    numbers[count++] = number;
    number = 0;
  }
  return numbers;
}

/** Returns the index of the first sample at that time or later. @param {{ times: Float64Array }} thread @param {number} time */
export function firstSampleFrom({ times }, time) {
  let [low, high] = [0, times.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

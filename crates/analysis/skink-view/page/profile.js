// The tables that `src/tables.rs` writes. Times are in microseconds, and weights in the unit of the profile.

import { amount, percent } from './format.js';

/** @import { Unit } from './format.js' */
/**
 * @typedef {{ name: string, color: string }} Paint
 * A function's kind is `guest`, `native` or `note`.
 * @typedef {{ name: string, place: string, kind: string, file: ?string, line: ?number, length: number }} Func
 * @typedef {{ kind: 'gc' | 'deopt' | 'other', text: string, start: number, end: number }} Marker
 * @typedef {{ name: string, process: string, tid: number, markers: Marker[] }} ThreadInfo
 * A thread's `weights` and `total` are those of the samples with the chosen tag.
 * @typedef {Record<'stacks' | 'contexts', Int32Array> & Record<'weights' | 'allWeights' | 'times', Float64Array>} Samples
 * @typedef {ThreadInfo & Samples & { total: number }} Thread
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
 * @property {number} duration
 * @property {number} interval
 * @property {Paint[]} paints
 * @property {string[]} tiers
 * @property {Func[]} functions
 * @property {Record<'func' | 'paint' | 'tier' | 'line' | 'inlined', number[]>} frames
 * @property {Packed} stackOffsets
 * @property {Packed} stackFrames
 * @property {(ThreadInfo & Record<'stacks' | 'weights' | 'gaps' | 'contexts', Packed>)[]} threads
 * @property {{ rows: PackedMemoryRow[], leftOut: number }} memory
 * @property {Tag[]} tags
 * @property {number[][]} contexts
 * @property {Record<string, Record<number, [skipped: number, text: string]>>} sources
 */

export const NONE = -1;

export class Profile {
  /** @param {Tables} tables */
  constructor(tables) {
    this.unit = tables.unit;
    this.hasTimeline = tables.hasTimeline;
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

    /** From this index on, each paint has a pseudo-function for the native code that no guest function called. */
    this.firstStandIn = tables.functions.length;
    const nowhere = { place: '', kind: 'note', file: null, line: null, length: 0 };
    this.functions = tables.functions.concat(this.paints.map(({ name }) => ({ ...nowhere, name: `[${name}]` })));
  }

  /** Leaves only the samples with this tag their weight, or with `null` all. @param {?Tag} tag */
  chooseTag(tag) {
    const index = this.tags.findIndex(([key, value]) => key === tag?.[0] && value === tag[1]);
    const isChosen = this.contexts.map((tags) => tags.includes(index));
    for (const thread of this.threads) {
      const { allWeights, contexts } = thread;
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

  /** Returns whether each function's name or location has the text, or `null` if the text is empty. @param {string} text */
  search(text) {
    const wanted = text.trim().toLowerCase();
    if (!wanted) return null;
    return this.functions.map(({ name, place }) => `${name} ${place}`.toLowerCase().includes(wanted));
  }
}

/** @param {Tables['threads'][0]} thread @returns {Thread} */
function withTimes({ gaps, ...thread }) {
  const [times, weights] = [gaps, thread.weights].map((column) => unpack(column, Float64Array));
  let [time, total] = [0, 0];
  for (let sample = 0; sample < times.length; sample++) {
    times[sample] = time += times[sample];
    total += weights[sample];
  }
  const [stacks, contexts] = [thread.stacks, thread.contexts].map((column) => unpack(column, Int32Array));
  return { ...thread, stacks, contexts, weights, allWeights: weights, times, total };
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
function unpack({ length, digits }, Kind) {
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

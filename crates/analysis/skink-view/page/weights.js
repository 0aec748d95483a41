// A call tree's weights, for the selected threads and range of time.

import { ROOT } from './call-tree.js';
import { NONE, firstSampleFrom } from './profile.js';

/** @import { Counts } from './call-counts.js' */
/** @import { CallTree } from './call-tree.js' */
/** @import { Paint, Profile, Range, Thread } from './profile.js' */
/** @typedef {{ paint: Paint, isInlined: boolean, tiers: [name: string, weight: number][] }} Look */
/** @typedef {{ self: Float64Array, total: Float64Array, isPresent: Uint8Array }} FunctionWeights */

/**
 * Calls back with each of a thread's samples in a range, and its weight there. A sample that stands for an interval is cut
 * at the range's ends.
 * @param {Profile} profile @param {Thread} thread @param {?Range} range @param {(sample: number, weight: number) => void} add
 */
function forSamplesIn(profile, thread, range, add) {
  const { weights, times } = thread;
  const cuts = !!range && profile.hasIntervals;
  const [start, end] = range ? [range.start, Math.min(range.end, Math.floor(thread.logEnd))] : [0, Infinity];
  const last = firstSampleFrom(thread, end);
  for (let sample = firstSampleFrom(thread, cuts ? start - thread.longest : start); sample < last; sample++) {
    const time = times[sample];
    add(sample, cuts ? Math.max(0, Math.min(time + weights[sample], end) - Math.max(time, start)) : weights[sample]);
  }
}

/** Returns the weight of the samples that end at each stack. @param {Profile} profile @param {Thread[]} threads @param {?Range} range */
export function sampledWeights(profile, threads, range) {
  const stackSelf = new Float64Array(profile.stackParents.length);
  for (const thread of threads) {
    const { stacks } = thread;
    forSamplesIn(profile, thread, range, (sample, weight) => (stackSelf[stacks[sample]] += weight));
  }
  return stackSelf;
}

/** @param {Profile} profile @param {Thread} thread @param {?Range} range */
export function threadWeight(profile, thread, range) {
  if (!range) return thread.total;
  let sum = 0;
  forSamplesIn(profile, thread, range, (_, weight) => (sum += weight));
  return sum;
}

export class Weights {
  /** @type {Map<number, number[]>} */
  #children = new Map();
  /** @type {Map<number, Look>} */
  #looks = new Map();
  /** @type {?FunctionWeights} */
  #byFunction = null;
  /** The calls at or below each node, in a trace. */
  #callsBelow;

  /** @param {CallTree} tree @param {Float64Array} stackSelf @param {?Counts} counts */
  constructor(tree, stackSelf, counts = null) {
    this.tree = tree;
    this.counts = counts;
    this.stackSelf = stackSelf;
    this.stackTotal = withDescendants(stackSelf, tree.stacks.parents);
    this.self = new Float64Array(tree.size);
    for (let stack = 0; stack < stackSelf.length; stack++) this.self[tree.nodeOfStack[stack]] += stackSelf[stack];
    this.total = withDescendants(this.self, tree.parent);
    this.whole = this.total[ROOT];
    const calls = counts?.byNode.map((count) => Math.max(0, count));
    this.#callsBelow = calls && withDescendants(calls, tree.parent);
  }

  /** Returns whether a node is in the selection. A traced call is, even if it took no time that can be measured. @param {number} node */
  has(node) {
    return this.total[node] > 0 || (this.#callsBelow?.[node] ?? 0) > 0;
  }

  /** Like `has`, without the node's descendants. @param {number} node */
  hasOwn(node) {
    return this.self[node] > 0 || (this.counts?.byNode[node] ?? 0) > 0;
  }

  /** Returns the children that are in the selection, the heaviest first. @param {number} node */
  children(node) {
    let children = this.#children.get(node);
    if (!children) {
      children = [];
      for (let child = this.tree.firstChild[node]; child !== NONE; child = this.tree.nextSibling[child]) {
        if (this.has(child)) children.push(child);
      }
      const calls = (/** @type {number} */ child) => this.counts?.byNode[child] ?? 0;
      children.sort((one, other) => this.total[other] - this.total[one] || calls(other) - calls(one));
      this.#children.set(node, children);
    }
    return children;
  }

  /** Visits each node in the selection on the way down, and again on the way up. @param {(node: number, isEntry: boolean) => void} visit */
  walk(visit) {
    const { firstChild, nextSibling, parent } = this.tree;
    for (let node = firstChild[ROOT], isEntry = true; node > ROOT;) {
      const isSelected = this.has(node);
      if (isSelected) visit(node, isEntry);
      if (isEntry && isSelected && firstChild[node] !== NONE) node = firstChild[node];
      else if (isEntry && isSelected) isEntry = false;
      else {
        isEntry = nextSibling[node] !== NONE;
        node = isEntry ? nextSibling[node] : parent[node];
      }
    }
  }

  /** Returns the weights by function. A recursion counts once. */
  byFunction() {
    if (this.#byFunction) return this.#byFunction;
    const { length } = this.tree.profile.functions;
    const [self, total] = [new Float64Array(length), new Float64Array(length)];
    const [open, isPresent] = [new Int32Array(length), new Uint8Array(length)];
    this.walk((node, isEntry) => {
      const func = this.tree.func[node];
      open[func] += isEntry ? 1 : -1;
      if (!isEntry) return;
      isPresent[func] = 1;
      self[func] += this.self[node];
      if (open[func] === 1) total[func] += this.total[node];
    });
    return (this.#byFunction = { self, total, isPresent });
  }

  /** Returns a function's node with the most weight, or `NONE` if it has none in the selection. @param {number} func */
  heaviestNode(func) {
    const { func: funcs, size } = this.tree;
    let best = NONE;
    for (let node = 1; node < size; node++) {
      if (funcs[node] === func && this.has(node) && (best === NONE || this.total[node] > this.total[best])) best = node;
    }
    return best;
  }

  /** Returns the paint, the inlining and the tiers that have most of a node's weight. @param {number} node @returns {Look} */
  look(node) {
    const known = this.#looks.get(node);
    if (known) return known;
    const { profile, firstStack, nextStack, func, stacks } = this.tree;
    const { frames } = profile;
    const [paints, tiers] = [new Tally(), new Tally()];
    let inlined = 0;
    for (let stack = firstStack[node]; stack !== NONE; stack = nextStack[stack]) {
      const [frame, weight] = [stacks.frames[stack], this.stackTotal[stack]];
      paints.add(frames.paint[frame], weight);
      if (frames.tier[frame]) tiers.add(frames.tier[frame] - 1, weight);
      inlined += frames.inlined[frame] * weight;
    }
    const standIn = func[node] - profile.firstStandIn;
    const paint =
      paints.ranked()[0]?.[0] ?? (standIn >= 0 ? standIn : profile.paints.findIndex(({ name }) => name === 'Other'));
    /** @type {Look} */
    const look = {
      paint: profile.paints[paint],
      isInlined: !this.tree.byPackage && inlined > this.total[node] / 2,
      tiers: tiers.ranked().map(([tier, weight]) => [profile.tiers[tier], weight]),
    };
    this.#looks.set(node, look);
    return look;
  }

  /** Returns the weight under some functions, counted once. @param {boolean[]} isWanted */
  under(isWanted) {
    const { parent, func, size } = this.tree;
    const isBelow = new Uint8Array(size);
    let weight = 0;
    for (let node = 1; node < size; node++) {
      isBelow[node] = Number(isWanted[func[node]]) | isBelow[parent[node]];
      if (isBelow[node] && !isBelow[parent[node]]) weight += this.total[node];
    }
    return weight;
  }
}

/** Sums by key. @extends {Map<number, number>} */
export class Tally extends Map {
  /** @param {number} key @param {number} amount */
  add(key, amount) {
    if (amount > 0) this.set(key, (this.get(key) ?? 0) + amount);
  }

  /** Returns the entries, the largest first. */
  ranked() {
    return [...this].toSorted((one, other) => other[1] - one[1]);
  }
}

/** @param {Float64Array} own @param {Int32Array} parents */
export function withDescendants(own, parents) {
  const total = own.slice();
  for (let index = total.length - 1; index >= 0; index--) {
    if (parents[index] !== NONE) total[parents[index]] += total[index];
  }
  return total;
}

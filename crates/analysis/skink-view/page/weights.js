// A call tree's weights, for the selected threads and range of time.

import { ROOT } from './call-tree.js';
import { NONE, firstSampleFrom } from './profile.js';

/** @import { CallTree } from './call-tree.js' */
/** @import { Paint, Range, Thread } from './profile.js' */
/** @typedef {{ paint: Paint, isInlined: boolean, tiers: [name: string, weight: number][] }} Look */

export class Weights {
  /** @type {Map<number, number[]>} */
  #children = new Map();
  /** @type {Map<number, Look>} */
  #looks = new Map();

  /** @param {CallTree} tree @param {Thread[]} threads @param {?Range} range */
  constructor(tree, threads, range) {
    const { stackParents } = tree.profile;
    const stackSelf = new Float64Array(stackParents.length);
    for (const thread of threads) {
      const { stacks, weights } = thread;
      const end = firstSampleFrom(thread, range?.end ?? Infinity);
      for (let sample = firstSampleFrom(thread, range?.start ?? 0); sample < end; sample++) {
        stackSelf[stacks[sample]] += weights[sample];
      }
    }
    this.tree = tree;
    this.stackSelf = stackSelf;
    this.stackTotal = withDescendants(stackSelf, stackParents);
    this.self = new Float64Array(tree.size);
    for (let stack = 0; stack < stackSelf.length; stack++) this.self[tree.nodeOfStack[stack]] += stackSelf[stack];
    this.total = withDescendants(this.self, tree.parent);
    this.whole = this.total[ROOT];
  }

  /** Returns the children that have weight, the heaviest first. @param {number} node */
  children(node) {
    let children = this.#children.get(node);
    if (!children) {
      children = [];
      for (let child = this.tree.firstChild[node]; child !== NONE; child = this.tree.nextSibling[child]) {
        if (this.total[child] > 0) children.push(child);
      }
      children.sort((one, other) => this.total[other] - this.total[one]);
      this.#children.set(node, children);
    }
    return children;
  }

  /** Returns the paint, the inlining and the tiers that have most of a node's weight. @param {number} node @returns {Look} */
  look(node) {
    const known = this.#looks.get(node);
    if (known) return known;
    const { profile, firstStack, nextStack, func } = this.tree;
    const { frames } = profile;
    const [paints, tiers] = [new Tally(), new Tally()];
    let inlined = 0;
    for (let stack = firstStack[node]; stack !== NONE; stack = nextStack[stack]) {
      const [frame, weight] = [profile.stackFrames[stack], this.stackTotal[stack]];
      paints.add(frames.paint[frame], weight);
      if (frames.tier[frame]) tiers.add(frames.tier[frame] - 1, weight);
      inlined += frames.inlined[frame] * weight;
    }
    const paint = paints.ranked()[0]?.[0] ?? Math.max(0, func[node] - profile.firstStandIn);
    /** @type {Look} */
    const look = {
      paint: profile.paints[paint],
      isInlined: inlined > this.total[node] / 2,
      tiers: tiers.ranked().map(([tier, weight]) => [profile.tiers[tier], weight]),
    };
    this.#looks.set(node, look);
    return look;
  }

  /** Returns the weight under matching functions, counted once, and those of them that have any. @param {boolean[]} matches */
  matching(matches) {
    const { parent, func, size } = this.tree;
    const [isBelow, found] = [new Uint8Array(size), new Tally()];
    let weight = 0;
    for (let node = 1; node < size; node++) {
      const isMatch = matches[func[node]];
      isBelow[node] = Number(isMatch) | isBelow[parent[node]];
      if (isMatch) found.add(func[node], this.total[node]);
      if (isMatch && !isBelow[parent[node]]) weight += this.total[node];
    }
    return { weight, functions: found.ranked().map(([own]) => own) };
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

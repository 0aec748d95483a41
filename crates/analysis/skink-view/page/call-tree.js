// Stacks merged by function. There may be millions, so a node is an index into typed arrays, and nothing recurses.

import { NONE } from './profile.js';

/** @import { Edges } from './call-counts.js' */
/** @import { Profile } from './profile.js' */

/** The root stands for all samples, and has no function. A parent comes before its children. */
export const ROOT = 0;

/**
 * An awaiting function is the parent of the note that marks it. In an import it may also be running, and then stays.
 * @param {Profile} profile
 */
function asyncStacks({ stackParents, stackFrames, frames, asyncNote, poolNote }) {
  const isNote = Uint8Array.from(stackFrames, (frame) => Number(frames.func[frame] === asyncNote));
  const isAsync = isNote.slice();
  for (const [stack, parent] of stackParents.entries()) if (isNote[stack]) isAsync[parent] = 1;
  for (const [stack, parent] of stackParents.entries()) if (!isNote[stack] && !isNote[parent]) isAsync[parent] = 0;
  // All the callers of a pool's job ran on another thread.
  const hasQueued = Uint8Array.from(stackFrames, (frame) => Number(frames.func[frame] === poolNote));
  for (let stack = hasQueued.length - 1; stack >= 0; stack--) {
    if (hasQueued[stack]) isAsync[stack] = 1;
    if (hasQueued[stack] && stackParents[stack] !== NONE) hasQueued[stackParents[stack]] = 1;
  }
  return isAsync;
}

/** A trace without times gets this many nodes for unsampled calls, beyond the one that each edge needs. */
const MOST_REPEATED_CALLS = 200_000;

export class CallTree {
  /**
   * @param {Profile} profile
   * @param {{ showsNative: boolean, showsInternals?: boolean, showsAsync?: boolean, byPackage?: boolean }} options
   * @param {?Edges} edges The calls of a trace without times, which get nodes even if no sample has them.
   */
  constructor(profile, { showsNative, showsInternals = true, showsAsync = true, byPackage = false }, edges = null) {
    const { frames, functions } = profile;
    const stacks = profile.stacks(showsInternals);
    const edgeCount = [...(edges?.values() ?? [])].reduce((sum, callees) => sum + callees.size, 0);
    const most = stacks.parents.length + profile.paints.length + 1 + (edges ? edgeCount + MOST_REPEATED_CALLS : 0);
    const column = (length = most) => new Int32Array(length).fill(NONE);
    this.profile = profile;
    this.stacks = stacks;
    this.byPackage = byPackage;
    this.size = 1;
    this.parent = column();
    this.func = column();
    this.firstChild = column();
    this.nextSibling = column();
    this.depth = new Int32Array(most);
    /** The stacks whose own frame a node is, as a linked list. */
    this.firstStack = column();
    this.nextStack = column();
    /** The node that gets each stack's self weight. */
    this.nodeOfStack = column();

    const slots = new Int32Array(2 ** Math.ceil(Math.log2(most * 1.5)));
    /** What stands for each function in this tree, or `NONE` if its frames are hidden. */
    const shownAs = Int32Array.from(functions, ({ kind }, func) => {
      if ((kind === 'native' && !showsNative) || (byPackage && func === profile.asyncNote)) return NONE;
      return byPackage ? profile.groupOf(func) : func;
    });
    /** Whether each stack ends in an awaiting function or its note, while those are not shown. */
    this.isHidden = showsAsync ? new Uint8Array(stacks.parents.length) : asyncStacks(profile);
    for (let stack = 0; stack < stacks.parents.length; stack++) {
      const frame = stacks.frames[stack];
      const func = this.isHidden[stack] || stacks.isMerged[stack] ? NONE : shownAs[frames.func[frame]];
      let parent = stacks.parents[stack] === NONE ? ROOT : this.nodeOfStack[stacks.parents[stack]];
      if (this.func[parent] >= profile.firstStandIn) parent = ROOT;
      let node = parent;
      if (func !== NONE && !(byPackage && func === this.func[parent])) {
        node = this.#child(slots, parent, func);
        this.nextStack[stack] = this.firstStack[node];
        this.firstStack[node] = stack;
      } else if (parent === ROOT) {
        node = this.#child(slots, ROOT, profile.firstStandIn + frames.paint[frame]);
      }
      this.nodeOfStack[stack] = node;
    }
    if (edges) this.#addUnsampled(slots, edges, shownAs);
  }

  /** Gives each node of a traced function the callees that no sample shows below it. A recursion is not unrolled. @param {Int32Array} slots @param {Edges} edges @param {Int32Array} shownAs */
  #addUnsampled(slots, edges, shownAs) {
    const traced = new Set([...edges.values()].flatMap((callees) => [...callees.keys()]));
    const [nearestTraced, sampled, expanded] = [new Int32Array(this.size), new Set(), new Set()];
    const keyOf = (/** @type {number} */ node, /** @type {number} */ callee) => node * shownAs.length + callee;
    for (let node = 1; node < this.size; node++) {
      const caller = nearestTraced[this.parent[node]];
      nearestTraced[node] = traced.has(this.func[node]) ? node : caller;
      if (traced.has(this.func[node])) sampled.add(keyOf(caller, this.func[node]));
    }
    for (let node = ROOT, room = MOST_REPEATED_CALLS; node < this.size; node++) {
      const callees = edges.get(this.func[node]);
      if (!callees) continue;
      if (expanded.has(this.func[node])) {
        if (room < callees.size || this.#isRecursive(node)) continue;
        room -= callees.size;
      }
      expanded.add(this.func[node]);
      for (const callee of callees.keys()) {
        if (shownAs[callee] !== NONE && !sampled.has(keyOf(node, callee))) this.#child(slots, node, callee);
      }
    }
  }

  /** @param {number} node */
  #isRecursive(node) {
    let caller = this.parent[node];
    while (caller !== ROOT && this.func[caller] !== this.func[node]) caller = this.parent[caller];
    return caller !== ROOT;
  }

  /** Finds or adds a child node. `slots` is a hash table in which 0 marks a free slot. @param {Int32Array} slots @param {number} parent @param {number} func */
  #child(slots, parent, func) {
    const mask = slots.length - 1;
    const hash = Math.imul(parent, 0x9e3779b1) ^ Math.imul(func, 0x85ebca6b);
    let slot = (hash ^ (hash >>> 15)) & mask;
    for (; slots[slot]; slot = (slot + 1) & mask) {
      if (this.parent[slots[slot]] === parent && this.func[slots[slot]] === func) return slots[slot];
    }
    const node = this.size++;
    slots[slot] = node;
    this.parent[node] = parent;
    this.func[node] = func;
    this.depth[node] = this.depth[parent] + 1;
    this.nextSibling[node] = this.firstChild[parent];
    this.firstChild[parent] = node;
    return node;
  }

  /** @param {number} node */
  functionOf(node) {
    return this.profile.functions[this.func[node]];
  }
}

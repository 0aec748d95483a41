// Stacks merged by function. There may be millions, so a node is an index into typed arrays, and nothing recurses.

import { NONE } from './profile.js';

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

export class CallTree {
  /** @param {Profile} profile @param {boolean} showsNative @param {boolean} showsAsync */
  constructor(profile, showsNative, showsAsync = true) {
    const { stackParents, stackFrames, frames, functions } = profile;
    const most = stackParents.length + profile.paints.length + 1;
    const column = (length = most) => new Int32Array(length).fill(NONE);
    this.profile = profile;
    this.showsNative = showsNative;
    this.showsAsync = showsAsync;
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
    const isShown = functions.map((func) => showsNative || func.kind !== 'native');
    /** Whether each stack ends in an awaiting function or its note, while those are not shown. */
    this.isHidden = showsAsync ? new Uint8Array(stackParents.length) : asyncStacks(profile);
    for (let stack = 0; stack < stackParents.length; stack++) {
      const frame = stackFrames[stack];
      let parent = stackParents[stack] === NONE ? ROOT : this.nodeOfStack[stackParents[stack]];
      if (this.func[parent] >= profile.firstStandIn) parent = ROOT;
      let node = parent;
      if (isShown[frames.func[frame]] && !this.isHidden[stack]) {
        node = this.#child(slots, parent, frames.func[frame]);
        this.nextStack[stack] = this.firstStack[node];
        this.firstStack[node] = stack;
      } else if (parent === ROOT) {
        node = this.#child(slots, ROOT, profile.firstStandIn + frames.paint[frame]);
      }
      this.nodeOfStack[stack] = node;
    }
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

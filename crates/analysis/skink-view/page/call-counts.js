// A trace's calls in the selected threads and range, from the tables that `src/call_tables.rs` writes.

import { NONE, unpack } from './profile.js';

/** @import { CallTree } from './call-tree.js' */
/** @import { Packed, Profile, Range, Thread } from './profile.js' */
/**
 * @typedef {object} ThreadCalls Its times are in nanoseconds.
 * @property {number} thread
 * @property {[caller: ?number, callee: number, calls: number][]} edges
 * @property {Record<'stacks' | 'calls' | 'selfTimes', Packed>} paths
 * @property {Record<'stacks' | 'depths' | 'gaps' | 'intervals' | 'durations' | 'resumed', Packed>} log
 * @property {?number} logEnd
 *
 * @typedef {{ isTimed: boolean, kept: ?Range, threads: ThreadCalls[] }} CallTables
 * @typedef {Map<number, Map<number, number>>} Edges The number of calls by caller and callee. `NONE` is no traced caller.
 * @typedef {Record<'stackSelf' | 'stackCalls', Float64Array>} StackSums
 *
 * @typedef {object} Counts
 * @property {Float64Array} byNode It is `NONE` for a function that was not traced.
 * @property {Float64Array} byFunction
 * @property {boolean} isByPath If not, a node has all the calls from its nearest traced caller, by whatever path.
 */

export class CallCounts {
  #tables;
  #profile;
  /** A log is only unpacked once a range needs it. @type {Map<ThreadCalls, ReturnType<typeof readLog>>} */
  #logs = new Map();

  /** @param {CallTables} tables @param {Profile} profile */
  constructor(tables, profile) {
    this.#tables = tables;
    this.#profile = profile;
    this.isTimed = tables.isTimed;
    for (const { thread, logEnd } of tables.threads) {
      if (logEnd !== null) profile.threads[thread].logEnd = logEnd / 1000;
    }
  }

  /** @param {Thread[]} threads */
  #of(threads) {
    const chosen = new Set(threads);
    return this.#tables.threads.filter(({ thread }) => chosen.has(this.#profile.threads[thread]));
  }

  /** Returns a timed trace's self time and calls for each stack. @param {Thread[]} threads @param {?Range} range @returns {StackSums} */
  byStack(threads, range) {
    const [stackSelf, stackCalls] = [0, 1].map(() => new Float64Array(this.#profile.stackParents.length));
    const { kept } = this.#tables;
    for (const own of this.#of(threads)) {
      if (range) {
        const log = this.#logs.get(own) ?? readLog(own.log);
        this.#logs.set(own, log);
        const start = Math.max(range.start * 1000, kept?.start ?? 0);
        const end = Math.min(range.end * 1000, kept?.end ?? Infinity, own.logEnd ?? Infinity);
        addLog(log, { start, end }, { stackSelf, stackCalls });
      } else {
        const [calls, selfTimes] = [own.paths.calls, own.paths.selfTimes].map((column) => unpack(column, Float64Array));
        unpack(own.paths.stacks, Int32Array).forEach((stack, path) => {
          stackSelf[stack] += selfTimes[path];
          stackCalls[stack] += calls[path];
        });
      }
    }
    // Subtracting the probes' cost can leave less than nothing.
    return { stackSelf: stackSelf.map((ns) => Math.max(0, ns) / 1000), stackCalls };
  }

  /** Returns the edges of a trace without times. @param {Thread[]} threads */
  edges(threads) {
    /** @type {Edges} */
    const edges = new Map();
    for (const [caller, callee, calls] of this.#of(threads).flatMap((own) => own.edges)) {
      const callees = edges.get(caller ?? NONE) ?? new Map();
      edges.set(caller ?? NONE, callees.set(callee, (callees.get(callee) ?? 0) + calls));
    }
    return edges;
  }
}

/** @param {CallTree} tree @param {Float64Array} stackCalls @returns {Counts} */
export function countsOfPaths(tree, stackCalls) {
  const [byNode, byFunction] = [new Float64Array(tree.size), new Float64Array(tree.profile.functions.length)];
  for (let node = 1; node < tree.size; node++) {
    for (let stack = tree.firstStack[node]; stack !== NONE; stack = tree.nextStack[stack]) {
      byNode[node] += stackCalls[stack];
    }
    byFunction[tree.func[node]] += byNode[node];
  }
  return { byNode, byFunction, isByPath: true };
}

/** @param {CallTree} tree @param {Edges} edges @returns {Counts} */
export function countsOfEdges(tree, edges) {
  const byFunction = new Float64Array(tree.profile.functions.length).fill(NONE);
  for (const callees of edges.values()) {
    for (const [callee, calls] of callees) byFunction[callee] = Math.max(0, byFunction[callee]) + calls;
  }
  const [byNode, nearestTraced] = [new Float64Array(tree.size).fill(NONE), new Int32Array(tree.size).fill(NONE)];
  for (let node = 1; node < tree.size; node++) {
    const [func, caller] = [tree.func[node], nearestTraced[tree.parent[node]]];
    nearestTraced[node] = byFunction[func] === NONE ? caller : func;
    byNode[node] = edges.get(caller)?.get(func) ?? NONE;
  }
  return { byNode, byFunction, isByPath: false };
}

/** Works out each call's caller, its self time, and for how long it was the innermost. @param {ThreadCalls['log']} log */
function readLog(log) {
  const [stacks, depths, resumed] = [log.stacks, log.depths, log.resumed].map((column) => unpack(column, Int32Array));
  const [starts, intervals, durations] = [log.gaps, log.intervals, log.durations].map((column) =>
    unpack(column, Float64Array),
  );
  const [callers, selfTimes, innermost] = [new Int32Array(stacks.length), durations.slice(), intervals.slice()];
  /** @type {number[]} */
  const open = [];
  for (let call = 0; call < stacks.length; call++) {
    if (call > 0) starts[call] += starts[call - 1];
    open[depths[call]] = call;
    const caller = (callers[call] = depths[call] > 0 ? open[depths[call] - 1] : NONE);
    if (caller === NONE) continue;
    selfTimes[caller] -= durations[call];
    innermost[caller] -= intervals[call];
  }
  return { stacks, resumed, starts, intervals, callers, selfTimes, innermost };
}

/**
 * A call is counted where it begins. Its self time is spread evenly over the moments in which it was the innermost, as
 * in `trace/clip.rs` of `skink-profile`.
 * @param {ReturnType<typeof readLog>} log @param {Range} range @param {StackSums} sums
 */
function addLog({ stacks, resumed, starts, intervals, callers, selfTimes, innermost }, { start, end }, sums) {
  const inRange = new Float64Array(stacks.length);
  for (let call = stacks.length - 1; call >= 0; call--) {
    const callEnd = starts[call] + intervals[call];
    const overlap = Math.max(0, Math.min(callEnd, end) - Math.max(starts[call], start));
    const beginsInRange = start <= starts[call] && starts[call] < end;
    if (callers[call] !== NONE) inRange[callers[call]] -= overlap;
    const share = beginsInRange && callEnd <= end ? 1 : (inRange[call] + overlap) / Math.max(1, innermost[call]);
    sums.stackSelf[stacks[call]] += selfTimes[call] * Math.min(1, Math.max(0, share));
    if (beginsInRange && !resumed[call]) sums.stackCalls[stacks[call]]++;
  }
}

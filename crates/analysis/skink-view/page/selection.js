// Works out what the page shows from its state: the call tree, its weights, the matches and the selected function.

import { countsOfEdges, countsOfPaths } from './call-counts.js';
import { CallTree, ROOT } from './call-tree.js';
import { colorByPackage, colorByTier } from './colors.js';
import { duration } from './format.js';
import { hottestFunctions } from './hot-code.js';
import { memo } from './memo.js';
import { NONE } from './profile.js';
import { search } from './search.js';
import { Weights, sampledWeights } from './weights.js';

/** @import { State } from './address.js' */
/** @import { CallCounts } from './call-counts.js' */
/** @import { Coloring } from './colors.js' */
/** @import { Finding } from './findings.js' */
/** @import { Profile, Range, Tag, Thread } from './profile.js' */
/** @import { Found } from './search.js' */
/**
 * @typedef {object} Selection
 * @property {Thread[]} threads
 * @property {?Range} range It is `null` if the state's range is wrong.
 * @property {?string} rangeFault
 * @property {?Tag} tag
 * @property {boolean} isPartial Whether any of the profile is left out.
 * @property {Weights} weights Those of the graph and the trees, which may be grouped by package.
 * @property {Weights} ungrouped
 * @property {Coloring} coloring
 * @property {?Found} found
 * @property {[func: number, weight: number][]} hottest
 * @property {?number} func
 * @property {?number} subject What stands for the function in `weights`: itself, or its package.
 * @property {number} node The subject's selected node, or `NONE` if it has none.
 * @property {number} zoom
 */

/** Returns why a range cannot be used, or `null` if it can. @param {Range} range @param {Profile} profile */
export function faultOf({ start, end }, profile) {
  if (!Number.isFinite(start) || !Number.isFinite(end)) return 'The range needs two numbers of seconds.';
  if (start < 0) return 'The range cannot start before 0.';
  if (start >= profile.duration) return `The range starts after the profile's end, at ${duration(profile.duration)}.`;
  return end <= start ? 'The range must end after it starts.' : null;
}

/** @param {Profile} profile @param {?CallCounts} calls @param {Finding[]} findings */
export function selector(profile, calls, findings) {
  const allEdges = calls && !calls.isTimed ? calls.edges(profile.threads) : null;
  /** @param {boolean} byPackage */
  const planter = (byPackage) =>
    memo(
      (
        /** @type {boolean} */ showsNative,
        /** @type {boolean} */ showsInternals,
        /** @type {boolean} */ showsAsync,
      ) => {
        const options = { showsNative, showsInternals, showsAsync, byPackage };
        return new CallTree(profile, options, byPackage ? null : allEdges);
      },
    );
  const [functionTree, packageTree] = [planter(false), planter(true)];
  const chooseTag = memo((/** @type {?Tag} */ tag) => profile.chooseTag(tag));
  const sumsOf = memo((/** @type {Thread[]} */ threads, /** @type {?Range} */ range, /** @type {?Tag} */ tag) => {
    chooseTag(tag);
    if (calls?.isTimed) return { ...calls.byStack(threads, range), edges: null };
    // Calls that were only counted have neither a time nor tags.
    const edges = calls && !range && !tag ? calls.edges(threads) : null;
    return { stackSelf: sampledWeights(profile, threads, range), stackCalls: null, edges };
  });
  const weighFunctions = memo((/** @type {CallTree} */ tree, /** @type {ReturnType<typeof sumsOf>} */ sums) => {
    const counts = sums.stackCalls
      ? countsOfPaths(tree, sums.stackCalls)
      : sums.edges && countsOfEdges(tree, sums.edges);
    return new Weights(tree, sums.stackSelf, counts);
  });
  const weighPackages = memo((/** @type {CallTree} */ tree, /** @type {Float64Array} */ own) => new Weights(tree, own));
  const [tiers, packages] = [memo(() => colorByTier(profile)), memo(() => colorByPackage(profile))];
  const [find, hottestOf] = [memo(search), memo(hottestFunctions)];
  const defaultFunction = memo((/** @type {Weights} */ weights) => {
    const [faulty, hot] = [
      findings.map(({ func }) => func),
      hottestOf(weights)
        .slice(0, 1)
        .map(([func]) => func),
    ];
    const own = [...faulty, ...hot].filter((func) => profile.functions[func].origin === 'own');
    const candidates = [...own, ...faulty, ...hot, weights.tree.func[weights.children(ROOT)[0]]];
    return candidates.find((func) => func !== undefined && weights.heaviestNode(func) !== NONE) ?? null;
  });

  /** @param {State} state @param {Thread[]} threads @returns {Selection} */
  return (state, threads) => {
    const rangeFault = state.range && faultOf(state.range, profile);
    const range = rangeFault ? null : state.range;
    const sums = sumsOf(threads, range, state.tag);
    const switches = /** @type {const} */ ([state.native, state.internals, state.async]);
    const ungrouped = weighFunctions(functionTree(...switches), sums);
    const weights = state.group ? weighPackages(packageTree(...switches), sums.stackSelf) : ungrouped;
    const func = state.func ?? defaultFunction(ungrouped);
    const subject = func !== null && state.group ? profile.groupOf(func) : func;
    let node = state.node ?? NONE;
    if (weights.tree.func[node] !== subject || !weights.has(node)) node = weights.heaviestNode(subject ?? NONE);
    let zoom = state.zoom < weights.tree.size ? state.zoom : ROOT;
    while (zoom !== ROOT && weights.total[zoom] === 0) zoom = weights.tree.parent[zoom];
    return {
      threads,
      range,
      rangeFault,
      tag: state.tag,
      isPartial: !!range || !!state.tag || threads.length < profile.threads.length,
      weights,
      ungrouped,
      coloring: state.color || state.group ? packages() : tiers(),
      found: find(ungrouped, state.search),
      hottest: hottestOf(ungrouped),
      func,
      subject,
      node,
      zoom,
    };
  };
}

// The two ways to colour the graph and the timeline: by tier and category, or by package.

import { NONE } from './profile.js';
import { Tally } from './weights.js';

/** @import { Paint, Profile } from './profile.js' */
/** @import { Weights } from './weights.js' */
/**
 * @typedef {object} Coloring
 * @property {Paint[]} paints
 * @property {Paint[]} legend The paints that are in use.
 * @property {(stack: number) => number} ofStack Returns an index into `paints`.
 * @property {(weights: Weights, node: number) => Paint} ofNode
 */

/** Paul Tol's light scheme, without its grey. */
const PACKAGE_COLORS = ['#77aadd', '#ee8866', '#44bb99', '#eedd88', '#ffaabb', '#99ddff', '#bbcc33', '#aaaa00'];
const OTHER_PACKAGES = { name: 'Other packages', color: '#c9b3e6' };
const RUNTIME = { name: 'The runtime and native code', color: '#c4c8ce' };

/** @param {Profile} profile @returns {Coloring} */
export function colorByTier({ paints, frames, stackFrames, hasInternals }) {
  // The last frame is the folded module loader's.
  const used = new Set(hasInternals ? frames.paint : frames.paint.slice(0, -1));
  return {
    paints,
    legend: paints.filter((_, index) => used.has(index)),
    ofStack: (stack) => frames.paint[stackFrames[stack]],
    ofNode: (weights, node) => weights.look(node).paint,
  };
}

/** The packages with the most weight in the whole profile get a colour each, so no selection changes a colour. @param {Profile} profile @returns {Coloring} */
export function colorByPackage({ functions, frames, stackFrames, stackParents, threads, packages }) {
  /** The package of each stack's innermost function that is not the runtime's. */
  const owners = new Int32Array(stackFrames.length);
  stackFrames.forEach((frame, stack) => {
    const func = functions[frames.func[frame]];
    owners[stack] = func.origin === 'runtime' ? (owners[stackParents[stack]] ?? NONE) : func.package;
  });
  const [sums, tally] = [new Float64Array(packages.length), new Tally()];
  for (const { stacks, allWeights } of threads) {
    stacks.forEach((stack, sample) => owners[stack] !== NONE && (sums[owners[stack]] += allWeights[sample]));
  }
  sums.forEach((weight, index) => tally.add(index, weight));
  const ranked = tally.ranked().slice(0, PACKAGE_COLORS.length);
  const own = ranked.map(([index], rank) => ({ name: packages[index], color: PACKAGE_COLORS[rank] }));
  const paints = [...own, OTHER_PACKAGES, RUNTIME];
  const ranks = new Int32Array(packages.length).fill(own.length);
  ranked.forEach(([index], rank) => (ranks[index] = rank));
  const hasOthers = functions.some((func) => func.origin !== 'runtime' && ranks[func.package] === own.length);
  return {
    paints,
    legend: paints.filter((paint) => paint !== OTHER_PACKAGES || hasOthers),
    ofStack: (stack) => (owners[stack] === NONE ? paints.length - 1 : ranks[owners[stack]]),
    ofNode(weights, node) {
      const func = weights.tree.functionOf(node);
      return func.origin === 'runtime' ? RUNTIME : paints[ranks[func.package]];
    },
  };
}

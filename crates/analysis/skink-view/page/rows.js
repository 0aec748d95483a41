// The rows of the two trees. A row's children are worked out when it is opened.

import { ROOT } from './call-tree.js';
import { withDescendants } from './weights.js';

/** @import { Calls } from './calls.js' */
/** @import { Weights } from './weights.js' */
/**
 * @typedef {object} Row
 * @property {number} func
 * @property {number} node The heaviest of the call tree's nodes that it stands for.
 * @property {number} total
 * @property {number} self
 * @property {number | undefined} calls
 * @property {boolean} hasChildren
 * @property {() => Row[]} children
 */

/** Returns the top-down tree. With a search, it has only the paths to the matches, and their callees. @param {Weights} weights @param {?boolean[]} matches @param {?Calls} calls */
export function topDownRows(weights, matches, calls) {
  const { tree } = weights;
  const isMatch = (/** @type {number} */ node) => !matches || matches[tree.func[node]];
  const matched = matches && weights.total.map((time, node) => (isMatch(node) ? time : 0));
  const leadsToMatch = matched && withDescendants(matched, tree.parent);

  /** @param {number} parent @param {boolean} isInMatch @param {number | undefined} path @returns {Row[]} */
  function below(parent, isInMatch, path) {
    const shown = weights.children(parent).filter((node) => isInMatch || !leadsToMatch || leadsToMatch[node] > 0);
    return shown.map((node) => {
      const step = calls?.step(path, tree.func[node]);
      return {
        func: tree.func[node],
        node,
        total: weights.total[node],
        self: weights.self[node],
        calls: step?.calls,
        hasChildren: weights.total[node] > weights.self[node],
        children: () => below(node, isInMatch || isMatch(node), step?.path),
      };
    });
  }
  return below(ROOT, false, ROOT);
}

/** Returns the inverted tree, from the functions that have self weight to their callers. @param {Weights} weights @param {?boolean[]} matches @param {?Calls} calls */
export function invertedRows(weights, matches, calls) {
  const { parent, func } = weights.tree;

  /** @param {number[]} nodes @param {number[]} times @param {boolean} isTop @returns {Row[]} */
  function byFunction(nodes, times, isTop) {
    /** @type {Map<number, { nodes: number[], times: number[], total: number, node: number }>} */
    const groups = new Map();
    nodes.forEach((node, index) => {
      if (node === ROOT) return;
      let group = groups.get(func[node]);
      if (!group) groups.set(func[node], (group = { nodes: [], times: [], total: 0, node }));
      group.nodes.push(parent[node]);
      group.times.push(times[index]);
      group.total += times[index];
      if (weights.total[node] > weights.total[group.node]) group.node = node;
    });
    const rows = [...groups].map(([key, group]) => ({
      func: key,
      node: group.node,
      total: group.total,
      self: isTop ? group.total : 0,
      calls: isTop ? calls?.of(key)?.calls : undefined,
      hasChildren: group.nodes.some((node) => node !== ROOT),
      children: () => byFunction(group.nodes, group.times, false),
    }));
    return rows.toSorted((one, other) => other.total - one.total);
  }

  /** @type {number[]} */
  const leaves = [];
  weights.self.forEach((time, node) => {
    if (time > 0 && (!matches || matches[func[node]])) leaves.push(node);
  });
  const times = leaves.map((node) => weights.self[node]);
  return byFunction(leaves, times, true);
}

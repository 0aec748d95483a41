// The rows of the two trees. A row's children are worked out when it is opened.

import { ROOT } from './call-tree.js';
import { NONE } from './profile.js';

/** @import { Weights } from './weights.js' */
/**
 * @typedef {object} Row
 * @property {number} func
 * @property {number} node The heaviest of the call tree's nodes that it stands for.
 * @property {number} total
 * @property {number} self
 * @property {number} calls It is `NONE` if it is not known.
 * @property {boolean} hasChildren
 * @property {() => Row[]} children
 */

/** @param {Weights} weights @returns {Row[]} */
export function topDownRows(weights, parent = ROOT) {
  return weights.children(parent).map((node) => ({
    func: weights.tree.func[node],
    node,
    total: weights.total[node],
    self: weights.self[node],
    calls: weights.counts?.byNode[node] ?? NONE,
    hasChildren: weights.children(node).length > 0,
    children: () => topDownRows(weights, node),
  }));
}

/** Returns the functions of the rows that lead to a node's row in the top-down tree. @param {Weights} weights @param {number} node */
export function topDownPath({ tree }, node) {
  const path = [];
  for (; node !== ROOT; node = tree.parent[node]) path.push(tree.func[node]);
  return path.toReversed();
}

/** Returns the inverted tree, from the functions that have self weight or calls to their callers. @param {Weights} weights */
export function invertedRows(weights) {
  const { parent, func, size } = weights.tree;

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
      calls: (isTop ? weights.counts?.byFunction[key] : undefined) ?? NONE,
      hasChildren: group.nodes.some((node) => node !== ROOT),
      children: () => byFunction(group.nodes, group.times, false),
    }));
    return rows.toSorted((one, other) => other.total - one.total || other.calls - one.calls);
  }

  const leaves = [];
  for (let node = 1; node < size; node++) if (weights.hasOwn(node)) leaves.push(node);
  const times = leaves.map((node) => weights.self[node]);
  return byFunction(leaves, times, true);
}

/**
 * Returns the functions of the rows that lead to a node's function in the inverted tree. A function without self
 * weight is only there as a caller, so it is shown above its heaviest callees.
 * @param {Weights} weights @param {number} node
 */
export function invertedPath(weights, node) {
  const { func } = weights.tree;
  const path = [func[node]];
  if (func.some((own, other) => own === func[node] && weights.hasOwn(other))) return path;
  while (!weights.hasOwn(node)) {
    node = weights.children(node)[0];
    path.push(func[node]);
  }
  return path.toReversed();
}

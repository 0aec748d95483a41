// One function between its callers and its callees.

import { ROOT } from './call-tree.js';
import { button, element, fill, scrollToMiddle } from './dom.js';
import { grouped, percent } from './format.js';
import { NONE } from './profile.js';

/** @import { Weights } from './weights.js' */
/** @typedef {{ func: number, weight: number, calls: number, open: number }} Neighbour */

const MOST_ROWS = 200;
const TITLES = { Callers: 'Callers', Function: 'Function, below its callers', Callees: 'Callees' };

/** Returns a function's callers and callees, the heaviest first. In a recursion, each counts once in a sample. @param {Weights} weights @param {number} func */
function neighboursOf(weights, func) {
  const { tree, counts } = weights;
  /** @type {Map<number, Neighbour>[]} */
  const [callers, callees] = [new Map(), new Map()];
  /** @param {Map<number, Neighbour>} side @param {number} other @param {number} node @param {boolean} isEntry */
  function visit(side, other, node, isEntry) {
    const row = side.get(other) ?? { func: other, weight: 0, calls: NONE, open: 0 };
    side.set(other, row);
    row.open += isEntry ? 1 : -1;
    if (!isEntry) return;
    if (row.open === 1) row.weight += weights.total[node];
    const calls = counts?.byNode[node] ?? NONE;
    row.calls = counts?.isByPath ? Math.max(0, row.calls) + calls : Math.max(row.calls, calls);
  }
  weights.walk((node, isEntry) => {
    const caller = tree.parent[node] === ROOT ? NONE : tree.func[tree.parent[node]];
    if (tree.func[node] === func) visit(callers, caller, node, isEntry);
    if (caller === func) visit(callees, tree.func[node], node, isEntry);
  });
  return [callers, callees].map((side) =>
    [...side.values()].toSorted((one, other) => other.weight - one.weight || other.calls - one.calls),
  );
}

export class Neighbours {
  root = element('div', { class: 'tree neighbours', tabindex: 0, 'aria-label': 'Callers and callees' });
  #onOpen;

  /** @param {(func: number) => void} onOpen */
  constructor(onOpen) {
    this.#onOpen = onOpen;
  }

  /** @param {Weights} weights @param {?number} func @param {?boolean[]} matches */
  show(weights, func, matches) {
    const { profile } = weights.tree;
    const { self, total, isPresent } = weights.byFunction();
    if (func === null || !isPresent[func]) {
      const name = func === null ? 'No function' : profile.functions[func].name;
      const text = func === null ? 'is selected' : 'is outside the selection, or its frames are hidden';
      return fill(this.root, [element('p', { class: 'faint' }, `${name} ${text}.`)]);
    }
    /** @param {number} weight @param {number} calls @param {(Node | string)[]} label */
    const row = (weight, calls, ...label) => {
      const numbers = [profile.amount(weight), percent(weight, total[func])];
      if (weights.counts) numbers.push(calls === NONE ? '' : grouped(calls));
      const cells = numbers.map((text) => element('td', { class: 'number' }, text));
      return element('tr', {}, ...cells, element('td', { class: 'label' }, ...label));
    };
    const placeOf = (/** @type {number} */ own) => element('span', { class: 'faint' }, profile.functions[own].place);
    const neighbourRow = (/** @type {Neighbour} */ { func: other, weight, calls }) => {
      if (other === NONE) return row(weight, calls, element('span', { class: 'faint' }, 'No caller'));
      const link = button(profile.functions[other].name, () => this.#onOpen(other), 'link');
      return row(weight, calls, matches?.[other] ? element('mark', {}, link) : link, placeOf(other));
    };
    /** @param {keyof typeof TITLES} title @param {HTMLElement[]} rows @param {number} leftOut */
    const section = (title, rows, leftOut) => {
      const titles = ['Total', 'Share', ...(weights.counts ? ['Calls'] : [])];
      const head = titles.map((text) => element('th', { class: 'number' }, text));
      const more = element('td', { colspan: 4, class: 'faint' }, `and ${grouped(leftOut)} more`);
      const all = [element('tr', {}, ...head, element('th', {}, TITLES[title])), ...rows];
      return element('tbody', { 'aria-label': title }, ...all, leftOut > 0 && element('tr', {}, more));
    };
    const [callers, callees] = neighboursOf(weights, func);
    const [above, below] = [callers, callees].map((side) => side.slice(0, MOST_ROWS).map(neighbourRow));
    const name = element('b', { class: 'name' }, profile.functions[func].name);
    const own = row(total[func], weights.counts?.byFunction[func] ?? NONE, name, placeOf(func));
    own.ariaSelected = 'true';
    const table = element(
      'table',
      {},
      // The heaviest caller is next to the function.
      section('Callers', above.toReversed(), callers.length - above.length),
      section('Function', [own, row(self[func], NONE, element('span', { class: 'faint' }, 'Self'))], 0),
      section('Callees', below, callees.length - below.length),
    );
    const isRecursive = callers.reduce((sum, { weight }) => sum + weight, 0) > 1.001 * total[func];
    const note =
      'It is recursive, so a sample can count for several of these, and the shares add up to more than 100%.';
    fill(this.root, [table, isRecursive && element('p', { class: 'faint' }, note)]);
    scrollToMiddle(this.root, own);
  }
}

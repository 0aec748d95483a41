// The program's hottest functions in the selection, which the page offers before anything else.

import { button, element, fill } from './dom.js';
import { percent } from './format.js';
import { NONE } from './profile.js';
import { Tally } from './weights.js';

/** @import { Weights } from './weights.js' */

const MOST_SHOWN = 6;
const LEAST_SHOWN_SHARE = 0.001;
/** A function of the user's own comes before those of dependencies if it has this share. */
const NOTABLE_SHARE = 0.01;

/**
 * A function's weight here includes what the runtime did for it: builtins, Node's own functions and waits.
 * @param {Weights} weights @returns {[func: number, weight: number][]}
 */
export function hottestFunctions({ tree, self, whole }) {
  const { functions, hasGuests, firstPackage } = tree.profile;
  const isProgram = functions.map(({ kind, origin }, func) =>
    hasGuests ? kind === 'guest' && origin !== 'runtime' : kind === 'native' && func < firstPackage,
  );
  const [nearest, sums] = [new Int32Array(tree.size).fill(NONE), new Float64Array(functions.length)];
  for (let node = 1; node < tree.size; node++) {
    nearest[node] = isProgram[tree.func[node]] ? tree.func[node] : nearest[tree.parent[node]];
    if (nearest[node] !== NONE) sums[nearest[node]] += self[node];
  }
  const tally = new Tally();
  sums.forEach((weight, func) => tally.add(func, weight));
  const comesFirst = (/** @type {[number, number]} */ [func, weight]) =>
    Number(functions[func].origin === 'own' && weight >= NOTABLE_SHARE * whole);
  return tally
    .ranked()
    .toSorted((one, other) => comesFirst(other) - comesFirst(one))
    .slice(0, MOST_SHOWN);
}

/** @param {HTMLElement} holder @param {Weights} weights @param {[number, number][]} hottest @param {(func: number) => void} onOpen */
export function showHottest(holder, { tree, whole }, hottest, onOpen) {
  const notable = hottest.filter(([, weight]) => weight >= LEAST_SHOWN_SHARE * whole);
  const links = notable.map(([func, weight]) => {
    const { place } = tree.profile.functions[func];
    const link = button(tree.profile.labelOf(func), () => onOpen(func), 'link');
    link.title = `${place}\n${tree.profile.amount(weight)}, with what the runtime did for it`;
    return element('span', {}, link, element('span', { class: 'faint' }, percent(weight, whole)));
  });
  fill(holder, links.length > 0 ? [element('b', {}, 'Hottest'), ...links] : []);
}

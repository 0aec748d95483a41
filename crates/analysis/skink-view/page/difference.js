// The differential flame graph of `skink diff`. The profile's first thread is before, and its second after.
// A box is coloured only for a change that the tables also call clear.

import { CallTree } from './call-tree.js';
import { byId, checkbox, element, swatch, takeData, themeColor } from './dom.js';
import { Flame, ROW } from './flame.js';
import { Profile } from './profile.js';
import { matching } from './search.js';
import { Weights, sampledWeights, withDescendants } from './weights.js';

const profile = new Profile(takeData('tables'));
/**
 * Each stack's direction is 1 or -1 if its function clearly grew or shrank. The total's noise is a share of its
 * smaller side.
 * @type {{ directions: number[], noiseShare: number }}
 */
const { directions, noiseShare } = takeData('extras');

/** The colour deepens at these changes, as shares of the larger side: a third more, and double. */
const STEPS = [1 / 4, 1 / 2];
const GREW = ['#f8d9b0', '#f0ab5e', '#d55e00'];
const SHRANK = ['#c6e3f5', '#86c2e8', '#3d93cc'];
const WIDTHS = { 'Before and after': profile.threads, After: [profile.threads[1]], Before: [profile.threads[0]] };

const widths = element(
  'select',
  { 'aria-label': 'Widths' },
  ...Object.keys(WIDTHS).map((name) => element('option', {}, name)),
);
const search = element('input', { type: 'search', placeholder: 'Search', 'aria-label': 'Search functions and files' });
const status = element('p', { class: 'faint', role: 'status' }, 'Double-click to zoom, and Escape to go back.');
let tree = new CallTree(profile, { showsNative: !profile.hasGuests });
let sides = weighSides();
let clear = clearChanges();
const flame = new Flame(sides[1], {
  colors,
  describe: (node) => [
    element('b', {}, tree.functionOf(node).name),
    element('div', { class: 'faint' }, tree.functionOf(node).place),
    element('div', {}, `Total ${change(node, 'total')}${doubt(node)}`),
    element('div', {}, `Self ${change(node, 'self')}`),
  ],
  onSelect: (node) => status.replaceChildren(`${tree.functionOf(node).name}: ${change(node, 'total')}${doubt(node)}`),
});

function weighSides() {
  return profile.threads.map((thread) => new Weights(tree, sampledWeights(profile, [thread], null)));
}

/** @param {number} node @param {'total' | 'self'} part */
function change(node, part) {
  const [before, after] = sides.map((side) => side[part][node]);
  return `${profile.amount(before)} to ${profile.amount(after)} (${after < before ? '−' : '+'}${profile.amount(Math.abs(after - before))})`;
}

/** Returns how much of each node's change comes from the functions that clearly grew, and from those that shrank. */
function clearChanges() {
  const [grew, shrank] = [1, -1].map((direction) => {
    const self = new Float64Array(tree.size);
    directions.forEach((own, stack) => {
      const growth = sides[1].stackSelf[stack] - sides[0].stackSelf[stack];
      if (own === direction) self[tree.nodeOfStack[stack]] += direction * growth;
    });
    return { self, total: withDescendants(self, tree.parent) };
  });
  return { grew, shrank };
}

/** Returns why a box is grey, or nothing if its change is clear. @param {number} node */
function doubt(node) {
  const [before, after] = sides.map((side) => side.total[node]);
  const [size, { self, total }] = [Math.abs(after - before), after > before ? clear.grew : clear.shrank];
  if (size > 0 && self[node] >= size / 2) return '';
  if (size <= noiseShare * Math.min(before, after)) return ', within noise';
  return total[node] >= size / 2 ? '' : ', but not from a function that clearly changed';
}

/** @param {number} node */
function colors(node) {
  if (doubt(node)) return { color: themeColor('same'), ink: themeColor('text') };
  const [before, after] = sides.map((side) => side.total[node]);
  const step = STEPS.filter((least) => Math.abs(after - before) / Math.max(before, after) >= least).length;
  return { color: (after > before ? GREW : SHRANK)[step] };
}

function show() {
  // A shallow graph leaves its room to the tables.
  const deepest = tree.depth.reduce((most, depth) => Math.max(most, depth), 0);
  flame.root.style.maxHeight = `${(deepest + 2) * ROW}px`;
  const threads = WIDTHS[/** @type {keyof typeof WIDTHS} */ (widths.value)];
  flame.show(new Weights(tree, sampledWeights(profile, threads, null)), matching(profile, search.value));
}

const native = checkbox('Native frames', !profile.hasGuests, (isOn) => {
  tree = new CallTree(profile, { showsNative: isOn });
  sides = weighSides();
  clear = clearChanges();
  show();
});
const legend = element(
  'span',
  { class: 'legend' },
  element('span', {}, ...GREW.map(swatch), profile.unit === 'microseconds' ? 'More time' : 'More'),
  element('span', {}, ...SHRANK.map(swatch), 'Less'),
  element('span', {}, swatch('var(--same)'), 'No clear change'),
);
widths.addEventListener('change', show);
search.addEventListener('input', show);
const toolbar = element(
  'div',
  { class: 'toolbar' },
  element('label', {}, 'Widths', widths),
  search,
  profile.hasGuests && native,
  legend,
);
byId('app').append(toolbar, flame.root, status);
show();

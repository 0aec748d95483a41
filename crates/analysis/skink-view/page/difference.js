// The differential flame graph of `skink diff`. The profile's first thread is before, and its second after.

import { CallTree } from './call-tree.js';
import { byId, checkbox, element, swatch, takeData, themeColor } from './dom.js';
import { Flame } from './flame.js';
import { Profile } from './profile.js';
import { Weights } from './weights.js';

const profile = new Profile(takeData('tables'));
/** @type {{ runs: [number, number] }} */
const { runs } = takeData('extras');

/** The colour deepens at these changes, as shares of the larger side: a third more, and double. */
const STEPS = [1 / 4, 1 / 2];
const GREW = ['#f8d9b0', '#f0ab5e', '#d55e00'];
const SHRANK = ['#c6e3f5', '#86c2e8', '#3d93cc'];
const STANDARD_ERRORS = 3;
const WIDTHS = { 'Before and after': profile.threads, After: [profile.threads[1]], Before: [profile.threads[0]] };

const widths = element(
  'select',
  { 'aria-label': 'Widths' },
  ...Object.keys(WIDTHS).map((name) => element('option', {}, name)),
);
const search = element('input', { type: 'search', placeholder: 'Search', 'aria-label': 'Search functions and files' });
const status = element('p', { class: 'faint', role: 'status' }, 'Double-click to zoom, and Escape to go back.');
let tree = new CallTree(profile, !profile.hasGuests);
let sides = weighSides();
const flame = new Flame(sides[1], {
  colors,
  describe: (node) => [
    element('b', {}, tree.functionOf(node).name),
    element('div', { class: 'faint' }, tree.functionOf(node).place),
    element('div', {}, `Total ${change(node, 'total')}`),
    element('div', {}, `Self ${change(node, 'self')}`),
  ],
  onSelect: (node) => status.replaceChildren(`${tree.functionOf(node).name}: ${change(node, 'total')}`),
});

function weighSides() {
  return profile.threads.map((thread) => new Weights(tree, [thread], null));
}

/** @param {number} node @param {'total' | 'self'} part */
function change(node, part) {
  const [before, after] = sides.map((side) => side[part][node]);
  return `${profile.amount(before)} to ${profile.amount(after)} (${after < before ? '−' : '+'}${profile.amount(Math.abs(after - before))})`;
}

/** @param {number} node */
function colors(node) {
  const [before, after] = sides.map((side) => side.total[node]);
  const noise = STANDARD_ERRORS * Math.sqrt(profile.interval * (before / runs[0] + after / runs[1]));
  const size = Math.abs(after - before);
  if (size <= noise) return { color: themeColor('same'), ink: themeColor('text') };
  const step = STEPS.filter((least) => size / Math.max(before, after) >= least).length;
  return { color: (after > before ? GREW : SHRANK)[step] };
}

function show() {
  const threads = WIDTHS[/** @type {keyof typeof WIDTHS} */ (widths.value)];
  flame.show(new Weights(tree, threads, null), profile.search(search.value));
}

const native = checkbox('Native frames', tree.showsNative, (isOn) => {
  tree = new CallTree(profile, isOn);
  sides = weighSides();
  show();
});
const legend = element(
  'span',
  { class: 'legend' },
  element('span', {}, ...GREW.map(swatch), profile.unit === 'microseconds' ? 'More time' : 'More'),
  element('span', {}, ...SHRANK.map(swatch), 'Less'),
  element('span', {}, swatch('var(--same)'), profile.interval > 0 ? 'Within sampling noise' : 'Unchanged'),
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

// The page of `skink view`. It holds one state, which is also in its address, and draws every part from that.

import { Address } from './address.js';
import { CallCounts } from './call-counts.js';
import { ROOT } from './call-tree.js';
import { Details } from './details.js';
import { button, byId, checkbox, element, fill, takeData } from './dom.js';
import { zoomToShow } from './flame.js';
import { counted } from './format.js';
import { showHottest } from './hot-code.js';
import { legend } from './legend.js';
import { memo } from './memo.js';
import { noticesOf } from './notices.js';
import { NONE, Profile } from './profile.js';
import { SearchBox } from './search-box.js';
import { faultOf, selector } from './selection.js';
import { makeTabs } from './tabs.js';
import { Timeline } from './timeline.js';

/** @import { State } from './address.js' */
/** @import { CallTables } from './call-counts.js' */
/** @import { FunctionCalls } from './calls.js' */
/** @import { Coloring } from './colors.js' */
/** @import { Knowledge } from './details.js' */
/** @import { Requests } from './requests.js' */
/** @import { Tab } from './tabs.js' */
/**
 * @typedef {{ functionCalls: ?FunctionCalls[], callTables: ?CallTables }} TraceExtras
 * @typedef {Knowledge & TraceExtras & { notes: string[], requests: ?Requests, mainThread: ?number }} Extras
 */

const profile = new Profile(takeData('tables'));
/** @type {Extras} */
const extras = takeData('extras');
const calls = extras.callTables && new CallCounts(extras.callTables, profile);

/** @type {State} */
const defaults = {
  tab: 'flame',
  search: '',
  range: null,
  view: null,
  threads: null,
  tag: null,
  func: null,
  line: null,
  node: null,
  zoom: ROOT,
  native: !profile.hasGuests || tracesNativeCode(),
  internals: false,
  async: true,
  group: false,
  color: false,
};
const address = new Address(profile, defaults, () => {
  ({ state, complaint } = address.read());
  render();
});
let { state, complaint } = address.read();

const timeline = new Timeline(profile, extras.mainThread === null ? null : profile.threads[extras.mainThread], update);
const selectionOf = selector(profile, calls, extras.findings);
let selection = select(state);

/** The function and node that each tab last showed as selected, and how far the tab was scrolled. @type {Map<Tab, { pointedAt?: string, scrollTop?: number }>} */
const visits = new Map();
const tabs = makeTabs(profile, extras, selection, {
  select(func, node, isByKey) {
    visits.set(current, { pointedAt: pointerOf(select({ ...state, func, node })) });
    update({ func, node, line: null }, isByKey ? 'keys' : null);
  },
  open: (func, line) => open(func, { line }),
  zoom: (zoom) => update({ zoom }),
  chooseTag: (tag, view) =>
    update({ tag, range: null, view: view ?? null, ...(tag && { func: null, node: null, line: null }) }),
});
let current = tabs[0];

const tabButtons = tabs.map((tab) => button(tab.title, () => update({ tab: tab.id })));
const view = element('div', { class: 'view', role: 'tabpanel' });
const pane = new Details(extras, extras.functionCalls ?? [], open);
const searchBox = new SearchBox(
  (search) => update({ search }, 'typing'),
  (func, takesFocus) => open(func, { takesFocus, gesture: 'matches' }),
);
const status = element('span', { class: 'status', role: 'status' });
const tagChip = button('', () => update({ tag: null, view: null }), 'chip');
const zoomOut = button('Zoom out', () => update({ zoom: ROOT }));
const hottest = element('div', { class: 'hottest' });
const notices = element('div', { class: 'notices', role: 'alert' });
const footer = element('footer', { class: 'legend' });
const switches = [
  switchOf('native', 'Native frames', profile.hasGuests),
  switchOf('internals', "Node's internals", profile.hasInternals),
  switchOf('async', 'Async callers', profile.asyncNote !== NONE || profile.poolNote !== NONE),
  switchOf('group', 'Group by package', profile.hasGuests),
  switchOf('color', 'Colour by package', profile.hasGuests),
];

const drawHottest = memo(showHottest);
const drawLegend = memo((/** @type {Coloring} */ coloring) => fill(footer, legend(profile, coloring, tabs.length)));
const drawNotices = memo((/** @type {string} */ text) => (notices.textContent = text));

/** Native functions that were traced must not be hidden. */
function tracesNativeCode() {
  return !!extras.functionCalls?.some(({ func }) => profile.functions[func].kind === 'native');
}

/** @param {State} own */
function select(own) {
  return selectionOf(own, timeline.threadsOf(own.threads));
}

/** @param {typeof selection} own */
function pointerOf({ func, node }) {
  return `${func} ${node}`;
}

/** @param {'native' | 'internals' | 'async' | 'group' | 'color'} key @param {string} title @param {boolean} isOffered */
function switchOf(key, title, isOffered) {
  // Another tree has other nodes.
  const label = checkbox(title, state[key], (isOn) =>
    update({ [key]: isOn, ...(key !== 'color' && { node: null, zoom: ROOT }) }),
  );
  label.hidden = !isOffered;
  return { key, label, box: /** @type {HTMLInputElement} */ (label.control) };
}

/** @param {Partial<State>} changes @param {?string} gesture Successive changes with the same gesture are one step for Back. */
function update(changes, gesture = null) {
  [state, complaint] = [{ ...state, ...changes }, null];
  render();
  address.write(state, gesture);
}

/**
 * Selects a function and leads to it: in the current tab if that has it, and else in the source pane. A finding passes its
 * line, which may be `null`, and always leads to the pane.
 * @param {number} func @param {{ line?: ?number, takesFocus?: boolean, gesture?: ?string }} options
 */
function open(func, { line, takesFocus = true, gesture = null } = {}) {
  const { weights, node, zoom } = select({ ...state, func, node: null });
  update({ func, line: line ?? null, node: null, zoom: zoomToShow(weights, node, zoom) }, gesture);
  pane.scrollToLine();
  const target = (line === undefined && current.reveal(selection)) || pane.root;
  if (!takesFocus) return;
  target.focus({ preventScroll: true });
  // On a narrow screen the page itself scrolls.
  (target === pane.root ? target : view).scrollIntoView({ block: 'nearest' });
}

function render() {
  selection = select(state);
  const { weights, ungrouped, found, coloring, zoom } = selection;
  document.body.classList.toggle('partial', selection.isPartial);
  timeline.show(state, selection, state.view && !faultOf(state.view, profile) ? state.view : null);
  searchBox.show(state.search, found, ungrouped, state.func);
  for (const { key, box } of switches) {
    // Packages have no tier, so grouping implies their colours.
    box.disabled = key === 'color' && state.group;
    box.checked = state[key] || box.disabled;
  }
  tagChip.hidden = !state.tag;
  tagChip.textContent = `Only ${state.tag?.join('=')} ✕`;
  const matching = found
    ? `${counted(found.functions.length, 'function')}: ${profile.amountAndShare(found.weight, weights.whole)} of `
    : '';
  status.textContent = `${matching}${profile.amount(weights.whole)}`;
  drawHottest(hottest, ungrouped, selection.hottest, open);
  drawNotices([complaint, ...noticesOf(selection, calls)].filter(Boolean).join('\n'));
  drawLegend(coloring);
  renderTab(tabs.find(({ id }) => id === state.tab) ?? tabs[0]);
  zoomOut.hidden = zoom === ROOT || current !== tabs[0];
  pane.show(ungrouped, selection.func, state.line);
}

/** @param {Tab} tab */
function renderTab(tab) {
  if (view.firstChild !== tab.root) {
    visits.set(current, { ...visits.get(current), scrollTop: current.root.scrollTop });
    view.replaceChildren(tab.root);
    tabButtons.forEach((own, index) => (own.ariaSelected = String(tabs[index] === tab)));
    tab.root.scrollTop = visits.get(tab)?.scrollTop ?? 0;
  }
  current = tab;
  tab.show(selection);
  // A function that the user has not chosen is no reason to open rows or to scroll.
  const pointedAt = state.func === null ? undefined : pointerOf(selection);
  if (pointedAt !== visits.get(tab)?.pointedAt) {
    tab.reveal(pointedAt ? selection : { ...selection, func: null, node: NONE });
  }
  visits.set(tab, { pointedAt });
}

/** Undoes one thing that narrows the page, the most fleeting first. */
function escape() {
  if (state.search || document.activeElement === searchBox.input) {
    update({ search: '' });
    if (document.activeElement === searchBox.input) focusTab();
  } else if (!zoomOut.hidden) update({ zoom: ROOT });
  else if (state.range || (state.view && !state.tag)) update({ range: null, view: null });
  else if (state.tag) update({ tag: null, view: null });
}

function focusTab() {
  /** @type {?HTMLElement} */ (view.querySelector('[tabindex], button'))?.focus({ preventScroll: true });
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== 'checkbox';
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const tab = tabs[Number(event.key) - 1];
  if (event.key === 'Escape') escape();
  else if (isTyping) return;
  else if (tab) {
    update({ tab: tab.id });
    focusTab();
  } else if (event.key === '/') {
    searchBox.input.focus();
    searchBox.input.select();
  } else if (event.key === 'n' || event.key === 'N') searchBox.step(event.key === 'n' ? 1 : -1, true);
  else return;
  event.preventDefault();
  event.stopPropagation();
}

// The page sees a key before its parts do, so that Escape clears a search before it zooms the graph out.
addEventListener('keydown', onKey, { capture: true });
for (const own of tabButtons) own.role = 'tab';
const tabList = element('div', { role: 'tablist' }, ...tabButtons);
const options = element('div', { class: 'switches' }, ...switches.map(({ label }) => label));
const toolbar = element(
  'nav',
  { class: 'toolbar' },
  tabList,
  searchBox.root,
  tagChip,
  profile.showsTimeline && timeline.controls,
);
if (profile.showsTimeline) byId('app').append(timeline.root);
byId('app').append(
  toolbar,
  element('div', { class: 'toolbar second' }, status, hottest, options),
  notices,
  element('main', {}, element('div', { class: 'stage' }, view, zoomOut), pane.root),
  footer,
);
render();
// The first screen has the hot function's box in it, if that is wide enough to read.
if (
  state.func === null &&
  current === tabs[0] &&
  zoomToShow(selection.weights, selection.node, selection.zoom) === selection.zoom
) {
  current.reveal(selection);
}

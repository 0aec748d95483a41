// The page of `skink view`: it holds what is selected, and hands that to the parts.

import { CallTree } from './call-tree.js';
import { Calls, CallsTable } from './calls.js';
import { details } from './details.js';
import { button, byId, checkbox, element, fill, swatch, takeData } from './dom.js';
import { findingsList } from './findings.js';
import { Flame } from './flame.js';
import { counted, percent } from './format.js';
import { NONE, Profile } from './profile.js';
import { RequestsTable } from './requests.js';
import { invertedRows, topDownRows } from './rows.js';
import { TagsTable } from './tags.js';
import { Timeline } from './timeline.js';
import { TreeTable } from './tree-table.js';
import { Tally, Weights } from './weights.js';

/** @import { Trace } from './calls.js' */
/** @import { Knowledge } from './details.js' */
/** @import { Range, Tag } from './profile.js' */
/** @import { Requests } from './requests.js' */
/** @typedef {{ title: string, root: HTMLElement, show: () => void }} Tab */

const profile = new Profile(takeData('tables'));
/** @type {Knowledge & { notes: string[], trace: ?Trace, requests: ?Requests, mainThread: ?number }} */
const extras = takeData('extras');
const calls = extras.trace && new Calls(extras.trace);

const showsTimeline = profile.hasTimeline || (profile.unit === 'bytes' && profile.memory.length > 0);
const mainThread = extras.mainThread === null ? null : profile.threads[extras.mainThread];
/** @type {Timeline} */
const timeline = new Timeline(profile, (thread) => !mainThread || thread === mainThread, reweigh);
/** @type {Weights} */
let weights = new Weights(new CallTree(profile, !profile.hasGuests || !!calls), timeline.threads, null);
/** @type {?boolean[]} */
let matches = null;
/** @type {?Tag} */
let chosenTag = null;
/** @type {number | undefined} */
let selected = extras.findings[0]?.func ?? hottestFunction();

const pane = element('aside', { class: 'details', tabindex: 0, 'aria-label': 'Selected function' });
const status = element('span', { class: 'status', role: 'status' });
const tagChip = button('', () => chooseTag(null), 'chip');
tagChip.hidden = true;
const search = element('input', {
  type: 'search',
  placeholder: 'Search ( / )',
  'aria-label': 'Search functions and files',
});
const flame = new Flame(weights, {
  colors: (node) => weights.look(node).paint,
  describe,
  onSelect: (node) => select(weights.tree.func[node]),
});
const tabs = makeTabs();
const tabButtons = tabs.map((tab) => button(tab.title, () => open(tab)));
const view = element('div', { class: 'view', role: 'tabpanel' });
let current = tabs[0];

function makeTabs() {
  /** @param {string} title @param {typeof topDownRows} rows @returns {Tab} */
  function treeTab(title, rows) {
    const table = new TreeTable(title, select);
    function show() {
      // Calls are known only for the whole trace, not for a selected part of it.
      const known = !timeline.range && timeline.chosen.size === timeline.tracks.length ? calls : null;
      table.show(rows(weights, matches, known), weights, {
        matches,
        hasCalls: !!known,
        opensHeaviest: rows === topDownRows,
      });
    }
    return { title, root: table.root, show };
  }
  const findingsTab = {
    title: `Findings (${extras.findings.length})`,
    root: findingsList(extras.findings, extras.notes, select),
    show() {},
  };
  const callsTable = calls && new CallsTable(profile, calls, select);
  const requests = extras.requests && new RequestsTable(extras.requests, chooseTag);
  const tags = new TagsTable(profile, requests ? ['route', 'request'] : [], chooseTag);
  return [
    { title: 'Flame graph', root: flame.root, show: () => flame.show(weights, matches) },
    treeTab('Top-down', topDownRows),
    treeTab('Inverted', invertedRows),
    ...(callsTable ? [{ title: 'Calls', root: callsTable.root, show: () => callsTable.show(matches) }] : []),
    ...(profile.hasTimeline ? [findingsTab] : []),
    ...(requests ? [{ title: 'Requests', root: requests.root, show: () => requests.show(chosenTag) }] : []),
    ...(tags.rows.length > 0 ? [{ title: 'Tags', root: tags.root, show: () => tags.show(chosenTag) }] : []),
  ];
}

/** Returns the function with the most self weight, preferring those that have saved source. */
function hottestFunction() {
  const times = new Tally();
  weights.self.forEach((time, node) => times.add(weights.tree.func[node], time));
  const ranked = times.ranked().map(([func]) => func);
  return (
    ranked.find((func) => profile.functions[func].length > 0) ?? ranked.find((func) => func < profile.firstStandIn)
  );
}

/** @param {number} node */
function describe(node) {
  const { name, place } = weights.tree.functionOf(node);
  const { paint, isInlined, tiers } = weights.look(node);
  const how = tiers.map(([tier, time]) => `${tier} ${percent(time, weights.total[node])}`).join(', ') || paint.name;
  const traced = calls?.of(weights.tree.func[node]);
  return [
    element('b', {}, name),
    element('div', { class: 'faint' }, place),
    element(
      'div',
      {},
      `${profile.amountAndShare(weights.total[node], weights.whole)}, of which self ${profile.amount(weights.self[node])}`,
    ),
    element('div', {}, swatch(paint.color), how, isInlined && '; inlined'),
    !!traced && element('div', {}, `${counted(traced.calls, 'call')} in the whole trace`),
  ];
}

/** @param {number | undefined} func */
function select(func) {
  if (func !== selected) pane.scrollTop = 0;
  selected = func;
  fill(pane, func === undefined ? [] : details(weights, func, extras, calls, select));
}

/** @param {Tab} tab */
function open(tab) {
  current = tab;
  tabButtons.forEach((own, index) => own.setAttribute('aria-selected', String(tabs[index] === tab)));
  if (view.firstChild !== tab.root) view.replaceChildren(tab.root);
  tab.show();
  const found = matches && weights.matching(matches);
  const matching = found
    ? `${counted(found.functions.length, 'function')}: ${profile.amountAndShare(found.weight, weights.whole)} of `
    : '';
  status.textContent = `${matching}${profile.amount(weights.whole)}`;
}

function reweigh(tree = weights.tree) {
  weights = new Weights(tree, timeline.threads, timeline.range);
  open(current);
  select(selected);
}

/** Leaves only the samples with a tag in every part of the page. @param {?Tag} tag @param {Range} [time] */
function chooseTag(tag, time) {
  chosenTag = tag;
  profile.chooseTag(tag);
  tagChip.hidden = !tag;
  tagChip.textContent = `Only ${tag?.join('=')} ✕`;
  timeline.refresh(time ?? null);
  if (tag) select(hottestFunction());
}

function legend() {
  const used = new Set(profile.frames.paint);
  const curves = new Map(profile.memory.flatMap((row) => row.curves).map(({ name, color }) => [name, color]));
  return element(
    'footer',
    { class: 'legend' },
    ...profile.paints.map(({ name, color }, index) => used.has(index) && element('span', {}, swatch(color), name)),
    element('span', {}, '» inlined'),
    profile.hasTimeline && element('span', {}, element('i', { class: 'glyph gc' }, '▬'), 'GC pause'),
    profile.hasTimeline && element('span', {}, element('i', { class: 'glyph deopt' }, '▼'), 'Deopt'),
    ...[...curves].map(
      ([name, color]) =>
        showsTimeline &&
        element('span', {}, element('i', { class: 'glyph', style: `color:var(--${color})` }, '━'), name),
    ),
    element(
      'span',
      { class: 'faint keys' },
      `Keys: 1–${tabs.length} tabs, / search, arrows move, Enter zooms, Esc goes back`,
    ),
  );
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  const isTyping = event.target instanceof HTMLInputElement && event.target.type !== 'checkbox';
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || isTyping) return;
  const tab = tabs[Number(event.key) - 1];
  if (tab) {
    open(tab);
    /** @type {?HTMLElement} */ (view.querySelector('[tabindex], button'))?.focus();
  } else if (event.key === '/') search.select();
  else if (event.key === 'Escape' && chosenTag && !timeline.range) chooseTag(null);
  else if (event.key === 'Escape') timeline.reset();
  else return;
  event.preventDefault();
}

search.addEventListener('input', () => {
  matches = profile.search(search.value);
  open(current);
});
search.addEventListener('keydown', ({ key }) => {
  if (key === 'Enter' && matches) select(weights.matching(matches).functions[0] ?? selected);
  if (key === 'Enter' || key === 'Escape') search.blur();
});
addEventListener('keydown', onKey);
for (const own of tabButtons) own.role = 'tab';

const native = checkbox('Native frames', weights.tree.showsNative, (isOn) =>
  reweigh(new CallTree(profile, isOn, weights.tree.showsAsync)),
);
const awaiting = checkbox('Async callers', true, (isOn) =>
  reweigh(new CallTree(profile, weights.tree.showsNative, isOn)),
);
const tabList = element('div', { role: 'tablist' }, ...tabButtons);
const toolbar = element(
  'nav',
  { class: 'toolbar' },
  tabList,
  search,
  profile.hasGuests && native,
  (profile.asyncNote !== NONE || profile.poolNote !== NONE) && awaiting,
  tagChip,
  status,
  showsTimeline && timeline.controls,
);
if (showsTimeline) byId('app').append(timeline.root);
byId('app').append(toolbar, element('main', {}, view, pane), legend());
open(current);
select(selected);

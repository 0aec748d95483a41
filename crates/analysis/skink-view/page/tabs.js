// The tabs, each as a way to show the selection and to lead to the selected function in it.

import { ROOT } from './call-tree.js';
import { CallsTable } from './calls.js';
import { element, swatch } from './dom.js';
import { FindingsList } from './findings.js';
import { Flame } from './flame.js';
import { counted, percent } from './format.js';
import { memo } from './memo.js';
import { Neighbours } from './neighbours.js';
import { NONE } from './profile.js';
import { RequestsTable } from './requests.js';
import { invertedPath, invertedRows, topDownPath, topDownRows } from './rows.js';
import { TagsTable } from './tags.js';
import { TreeTable } from './tree-table.js';

/** @import { Coloring } from './colors.js' */
/** @import { Profile, Range, Tag } from './profile.js' */
/** @import { Selection } from './selection.js' */
/** @import { Extras } from './viewer.js' */
/** @import { Weights } from './weights.js' */
/**
 * @typedef {object} Tab
 * @property {string} id Its name in the address.
 * @property {string} title
 * @property {HTMLElement} root
 * @property {(selection: Selection) => void} show
 * @property {(selection: Selection) => ?HTMLElement} reveal Scrolls to the function, and returns what should take the focus. It returns `null` if the function is not in the tab.
 *
 * @typedef {object} Actions
 * @property {(func: number, node: ?number, isByKey?: boolean) => void} select The user has pointed at a function in this tab.
 * @property {(func: number, line?: ?number) => void} open The user has followed a link to a function.
 * @property {(node: number) => void} zoom
 * @property {(tag: ?Tag, view?: Range) => void} chooseTag
 */

/** @param {Profile} profile @param {Extras} extras @param {Selection} first @param {Actions} actions @returns {Tab[]} */
export function makeTabs(profile, extras, first, actions) {
  const tabs = [
    flameTab(first, actions),
    treeTab('Top-down', topDownRows, topDownPath, actions),
    treeTab('Inverted', invertedRows, invertedPath, actions),
    neighboursTab(actions),
  ];
  if (extras.functionCalls) {
    const table = new CallsTable(profile, extras.functionCalls, !!extras.callTables?.isTimed, actions.select);
    tabs.push(listTab('calls', 'Calls', table));
  }
  if (profile.hasTimeline) {
    const list = new FindingsList(extras.findings, extras.notes, actions.open);
    tabs.push(listTab('findings', `Findings (${extras.findings.length})`, list));
  }
  if (extras.requests) tabs.push(tagTab('Requests', new RequestsTable(extras.requests, actions.chooseTag)));
  const tags = new TagsTable(profile, extras.requests ? ['route', 'request'] : [], actions.chooseTag);
  if (tags.rows.length > 0) tabs.push(tagTab('Tags', tags));
  return tabs;
}

/** @param {Selection} shown @param {Actions} actions @returns {Tab} */
function flameTab(shown, actions) {
  const flame = new Flame(shown.weights, {
    colors: (node) => shown.coloring.ofNode(shown.weights, node),
    describe: (node) => describe(shown.weights, node),
    onSelect: (node, isByKey) => actions.select(shown.weights.tree.func[node], node, isByKey),
    onZoom: actions.zoom,
  });
  const draw = memo(
    (/** @type {Weights} */ weights, /** @type {?boolean[]} */ matches, /** @type {Coloring} */ _coloring) =>
      flame.show(weights, matches),
  );
  return {
    id: 'flame',
    title: 'Flame graph',
    root: flame.root,
    show(selection) {
      shown = selection;
      draw(shown.weights, shown.found?.matches ?? null, shown.coloring);
      flame.zoomTo(shown.zoom);
    },
    reveal: ({ node }) => (flame.reveal(node) ? flame.root : null),
  };
}

/** @param {Weights} weights @param {number} node */
function describe(weights, node) {
  const { profile } = weights.tree;
  const func = weights.tree.functionOf(node);
  const { paint, isInlined, tiers } = weights.look(node);
  const how = tiers.map(([tier, time]) => `${tier} ${percent(time, weights.total[node])}`).join(', ') || paint.name;
  const [total, self] = [
    profile.amountAndShare(weights.total[node], weights.whole),
    profile.amount(weights.self[node]),
  ];
  const calls = weights.counts?.byNode[node] ?? NONE;
  const whose = weights.counts?.isByPath ? 'by this path' : 'from this caller, by any path';
  return [
    element('b', {}, func.name),
    element('div', { class: 'faint' }, profile.placeAndPackage(func)),
    element('div', {}, `${total}, of which self ${self}`),
    element('div', {}, swatch(paint.color), how, isInlined && '; inlined'),
    calls !== NONE && element('div', {}, `${counted(calls, 'call')} ${whose}`),
  ];
}

/** @param {string} title @param {typeof topDownRows} rowsOf @param {typeof topDownPath} pathTo @param {Actions} actions @returns {Tab} */
function treeTab(title, rowsOf, pathTo, actions) {
  const table = new TreeTable(title, rowsOf === topDownRows, actions.select);
  const rows = memo(rowsOf);
  const draw = memo((/** @type {Weights} */ weights, /** @type {Coloring} */ coloring) =>
    table.show(rows(weights), weights, coloring),
  );
  return {
    id: title.toLowerCase(),
    title,
    root: table.root,
    show({ weights, found, coloring }) {
      draw(weights, coloring);
      table.highlight(found?.matches ?? null);
    },
    reveal: ({ weights, node }) => table.reveal(node > ROOT ? pathTo(weights, node) : []),
  };
}

/** @param {Actions} actions @returns {Tab} */
function neighboursTab(actions) {
  const neighbours = new Neighbours(actions.open);
  const draw = memo(neighbours.show.bind(neighbours));
  return {
    id: 'neighbours',
    title: 'Callers and callees',
    root: neighbours.root,
    show: ({ weights, subject, found }) => draw(weights, subject, found?.matches ?? null),
    reveal: () => neighbours.root,
  };
}

/** @param {string} id @param {string} title @param {CallsTable | FindingsList} list @returns {Tab} */
function listTab(id, title, list) {
  const draw = memo((/** @type {?boolean[]} */ matches) => list.show(matches));
  return {
    id,
    title,
    root: list.root,
    show: ({ found }) => draw(found?.matches ?? null),
    reveal: ({ func }) => list.reveal(func),
  };
}

/** @param {string} title @param {RequestsTable | TagsTable} table @returns {Tab} */
function tagTab(title, table) {
  const draw = memo((/** @type {?Tag} */ tag) => table.show(tag));
  return { id: title.toLowerCase(), title, root: table.root, show: ({ tag }) => draw(tag), reveal: () => null };
}

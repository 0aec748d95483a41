// The pane for one function or package.

import { button, element, fill, ignoresSelection, swatch } from './dom.js';
import { findingCard } from './findings.js';
import { counted, grouped, percent } from './format.js';
import { functionTimes } from './function-times.js';
import { sourceTable } from './source.js';
import { Tally } from './weights.js';

/** @import { FunctionCalls } from './calls.js' */
/** @import { Child } from './dom.js' */
/** @import { Finding } from './findings.js' */
/** @import { Profile } from './profile.js' */
/** @import { Weights } from './weights.js' */
/**
 * What `skink explain` knows about functions, by their indexes.
 * @typedef {object} Knowledge
 * @property {Finding[]} findings
 * @property {Record<number, Record<number, string[]>>} remarks By line.
 * @property {Record<number, [time: string, text: string][]>} histories
 */

const MOST_CALLERS = 8;
const MOST_MEMBERS = 50;
/** How many pixels of the lines before it stay in view above the line that the pane scrolls to. */
const CONTEXT = 40;

export class Details {
  root = element('aside', { class: 'details', tabindex: 0, 'aria-label': 'Selected function' });
  /** @type {{ weights?: Weights, func?: ?number, line?: ?number }} */
  #shown = {};
  #known;
  #traced;
  #onOpen;

  /** @param {Knowledge} known @param {FunctionCalls[]} traced @param {(func: number) => void} onOpen */
  constructor(known, traced, onOpen) {
    this.#known = known;
    this.#traced = new Map(traced.map((row) => [row.func, row]));
    this.#onOpen = onOpen;
  }

  /** `weights` must not be grouped by package. @param {Weights} weights @param {?number} func @param {?number} line */
  show(weights, func, line) {
    const before = this.#shown;
    this.#shown = { weights, func, line };
    const isSame = weights === before.weights && func === before.func;
    if (!isSame) fill(this.root, func === null ? [] : this.#content(weights, func));
    if (!isSame || line !== before.line) this.scrollToLine();
  }

  /** Scrolls to the line that was asked for, or else to that of the first finding, or else to the hottest. */
  scrollToLine() {
    const { func, line } = this.#shown;
    const finding = this.#known.findings.find((own) => own.func === func);
    const row =
      this.root.querySelector(`[data-line="${line ?? finding?.line}"]`) ?? this.root.querySelector('.hottest-line');
    this.root.scrollTop = 0;
    // A finding without a line is above the source.
    if (!row || (finding && !finding.line && !line)) return;
    const notes = row.nextElementSibling?.matches('.notes') ? row.nextElementSibling : row;
    const [pane, heading] = [this.root, this.root.children[0]].map((own) => own.getBoundingClientRect());
    if (notes.getBoundingClientRect().bottom <= pane.bottom) return;
    this.root.scrollTop = row.getBoundingClientRect().top - heading.bottom - CONTEXT;
  }

  /** @param {Weights} weights @param {number} index @returns {Child[]} */
  #content(weights, index) {
    const { profile } = weights.tree;
    const func = profile.functions[index];
    const place = element(
      'p',
      { class: 'faint place', title: func.place },
      element('bdi', {}, profile.placeAndPackage(func)),
    );
    const contentOf =
      index < profile.firstPackage ? this.#function : index < profile.firstStandIn ? this.#package : standIn;
    const [figures, ...rest] = contentOf.call(this, weights, index);
    // The heading stays in view while the rest scrolls.
    return [element('div', { class: 'heading' }, element('h2', {}, func.name), place, figures), ...rest];
  }

  /** @param {Weights} weights @param {number} index @returns {Child[]} */
  #function(weights, index) {
    const { profile } = weights.tree;
    const [func, times] = [profile.functions[index], functionTimes(weights, index)];
    const findings = this.#known.findings.filter((finding) => finding.func === index);
    const [history, remarks, traced] = [
      this.#known.histories[index],
      this.#known.remarks[index],
      this.#traced.get(index),
    ];
    const callers = (traced?.callers ?? [])
      .slice(0, MOST_CALLERS)
      .map(([caller, count]) =>
        element(
          'li',
          {},
          `${counted(count, 'call')} from `,
          caller === null ? 'no traced function' : this.#link(profile, caller),
        ),
      );
    const paints = times.paints.ranked().map(([paint, time]) => ({ ...profile.paints[paint], time }));
    const calls = traced && weights.counts?.byFunction[index];
    const unselective = [
      findings.length > 0 && 'findings',
      remarks && "JIT's decisions",
      history && 'history',
      traced && 'callers',
    ];
    const subjects = unselective.filter((name) => typeof name === 'string');
    const verb = subjects.join() === 'history' ? 'is' : 'are';
    const figures = element(
      'dl',
      {},
      figure('Total', profile.amountAndShare(times.total, weights.whole)),
      figure(func.kind === 'guest' ? 'Self, with builtins' : 'Self', profile.amountAndShare(times.self, weights.whole)),
      times.inlined > 0 && figure('Inlined', percent(times.inlined, times.total)),
      calls !== undefined && figure('Calls', grouped(Math.max(0, calls))),
    );
    const remark =
      subjects.length > 0 && ignoresSelection(`The ${new Intl.ListFormat('en-GB').format(subjects)} below ${verb}`);
    return [
      element('div', {}, figures, remark),
      paints.length > 0 &&
        element(
          'div',
          { class: 'bar' },
          ...paints.map(({ color, time }) => element('i', { style: `flex:${time / times.total};background:${color}` })),
        ),
      element(
        'p',
        { class: 'legend' },
        ...paints.map(({ color, name, time }) =>
          element('span', {}, swatch(color), `${name} ${percent(time, times.total)}`),
        ),
      ),
      account(profile, times),
      callers.length > 0 && element('ul', {}, ...callers),
      ...findings.filter(({ line }) => !line).map((finding) => findingCard(finding)),
      sourceTable(profile, func, times, remarks ?? {}, findings),
      history && element('h3', {}, 'History'),
      history && element('table', { class: 'history' }, ...history.map(historyRow)),
    ];
  }

  /** @param {Weights} weights @param {number} index @returns {Child[]} */
  #package(weights, index) {
    const { profile } = weights.tree;
    const isMember = profile.functions.map((_, func) => profile.groupOf(func) === index);
    const [{ self, total }, members] = [weights.byFunction(), new Tally()];
    self.forEach((weight, func) => isMember[func] && members.add(func, weight));
    const ranked = members.ranked();
    const sumFrom = (/** @type {number} */ first) => ranked.slice(first).reduce((sum, [, weight]) => sum + weight, 0);
    const numbers = (/** @type {number[]} */ ...values) =>
      values.map((value) => element('td', { class: 'number' }, profile.amount(value)));
    const rows = ranked.slice(0, MOST_MEMBERS).map(([func, weight]) => {
      const place = element('span', { class: 'faint' }, profile.functions[func].place.split('/').at(-1) ?? '');
      return element(
        'tr',
        {},
        ...numbers(weight, total[func]),
        element('td', { class: 'label' }, this.#link(profile, func), place),
      );
    });
    const titles = ['Self', 'Total'].map((title) => element('th', { class: 'number' }, title));
    const others = counted(ranked.length - rows.length, 'other function');
    return [
      element(
        'dl',
        {},
        figure('Total', profile.amountAndShare(weights.under(isMember), weights.whole)),
        figure('Self', profile.amountAndShare(sumFrom(0), weights.whole)),
      ),
      element('table', { class: 'members' }, element('tr', {}, ...titles, element('th', {}, 'Function')), ...rows),
      ranked.length > rows.length &&
        element('p', { class: 'faint' }, `${profile.amount(sumFrom(rows.length))} is in ${others}.`),
    ];
  }

  /** @param {Profile} profile @param {number} func */
  #link(profile, func) {
    return button(profile.functions[func].name, () => this.#onOpen(func), 'link');
  }
}

/** @param {Weights} weights @param {number} index @returns {Child[]} */
function standIn(weights, index) {
  const total = weights.tree.profile.amountAndShare(weights.byFunction().total[index], weights.whole);
  return [
    element('dl', {}, figure('Total', total)),
    element('p', {}, 'This is native code that no guest function called. Turn on "Native frames" to see it.'),
  ];
}

/** Divides a function's total among its own code, what the runtime did for it, and its callees. @param {Profile} profile @param {ReturnType<typeof functionTimes>} times */
function account(profile, { total, self, ownCode, folded, helpers }) {
  if (total === 0)
    return element('p', { class: 'faint account' }, 'It has no samples in this selection, or its frames are hidden.');
  /** @type {[string, number][]} */
  const parts = [
    ['Own code', ownCode],
    ...helpers
      .ranked()
      .map(([paint, weight]) => /** @type {[string, number]} */ ([profile.paints[paint].name, weight])),
    ["Node's internals", folded],
    ['Callees', total - self],
  ];
  // The sums of a trace's fractions leave a little rounding error.
  const texts = parts
    .filter(([, weight]) => weight > total * 1e-9)
    .map(([name, weight]) => `${name} ${profile.amount(weight)}`);
  return element('p', { class: 'faint account' }, `${profile.amount(total)} = ${texts.join(' + ')}`);
}

/** @param {string} title @param {string} value */
function figure(title, value) {
  return element('div', {}, element('dt', {}, title), element('dd', {}, value));
}

/** @param {[string, string]} event */
function historyRow([time, text]) {
  return element('tr', {}, element('td', { class: 'number faint' }, time), element('td', {}, text));
}

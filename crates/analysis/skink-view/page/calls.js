// The table of a trace's functions. It always covers the whole trace, whatever is selected.

import { button, element, fill, ignoresSelection, scrollToMiddle } from './dom.js';
import { duration, grouped } from './format.js';

/** @import { Profile } from './profile.js' */
/**
 * @typedef {{ func: number, calls: number, self: number, total: number, mean: ?number, worst: ?number }} Sums
 * @typedef {{ elapsed: ?number, longest: ?number }} Elapsed An async function's mean and worst time from entry to exit.
 * @typedef {Sums & Elapsed & { callers: [func: ?number, calls: number][] }} FunctionCalls
 */

const MOST_ROWS = 500;
const COLUMNS = /** @type {const} */ (['calls', 'self', 'total', 'mean', 'worst', 'elapsed', 'longest']);

export class CallsTable {
  root = element('div', { class: 'tree' });
  /** @type {typeof COLUMNS[number]} */
  #order = 'calls';
  /** @type {?boolean[]} */
  #matches = null;
  /** @type {?number} */
  #selected = null;

  /** @param {Profile} profile @param {FunctionCalls[]} functions @param {boolean} isTimed @param {(func: number, node: null) => void} onSelect */
  constructor(profile, functions, isTimed, onSelect) {
    this.profile = profile;
    this.functions = functions;
    this.isTimed = isTimed;
    this.onSelect = onSelect;
  }

  /** @param {?boolean[]} matches */
  show(matches) {
    this.#matches = matches;
    const columns = COLUMNS.filter((column) => this.functions.some((row) => row[column] !== null));
    const titles = columns.map((column, index) => {
      const sort = button(column[0].toUpperCase() + column.slice(1), () => {
        this.#order = column;
        this.show(this.#matches);
        this.root.querySelectorAll('button')[index].focus();
      });
      return element('th', { class: 'number', 'aria-sort': column === this.#order ? 'descending' : 'none' }, sort);
    });
    const rows = this.functions
      .toSorted((one, other) => (other[this.#order] ?? 0) - (one[this.#order] ?? 0))
      .filter(({ func }, index) => index < MOST_ROWS || func === this.#selected)
      .map((row) => this.#row(row, columns));
    const head = element('thead', {}, element('tr', {}, ...titles, element('th', {}, 'Function')));
    const leftOut = this.functions.length - rows.length;
    fill(this.root, [
      ignoresSelection('This table is'),
      element('table', { 'aria-label': 'Calls' }, head, element('tbody', {}, ...rows)),
      leftOut > 0 && element('p', { class: 'faint' }, `Search to reach the other ${grouped(leftOut)}.`),
    ]);
  }

  /** Selects a function's row and scrolls to it. Returns its link, or `null` if it was not traced. @param {?number} func */
  reveal(func) {
    this.#selected = func;
    this.show(this.#matches);
    const link = /** @type {?HTMLElement} */ (this.root.querySelector('[aria-selected] button'));
    if (link) scrollToMiddle(this.root, link);
    if (link) this.root.scrollLeft += link.getBoundingClientRect().right - this.root.getBoundingClientRect().right + 24;
    return link;
  }

  /** @param {FunctionCalls} row @param {typeof COLUMNS[number][]} columns */
  #row(row, columns) {
    const { name, place } = this.profile.functions[row.func];
    const numbers = columns.map((column) => {
      const value = row[column];
      // With `--counts`, a function without samples has an unknown time, not a time of zero.
      if (value === null || (value === 0 && !this.isTimed)) return '';
      return column === 'calls' ? grouped(value) : duration(value);
    });
    const link = button(name, () => select(), 'link');
    const label = [
      this.#matches?.[row.func] ? element('mark', {}, link) : link,
      element('span', { class: 'faint' }, place),
    ];
    const made = element(
      'tr',
      row.func === this.#selected ? { 'aria-selected': true } : {},
      ...numbers.map((text) => element('td', { class: 'number' }, text)),
      element('td', { class: 'label' }, ...label),
    );
    const select = () => {
      this.root.querySelector('[aria-selected]')?.removeAttribute('aria-selected');
      [this.#selected, made.ariaSelected] = [row.func, 'true'];
      this.onSelect(row.func, null);
    };
    return made;
  }
}

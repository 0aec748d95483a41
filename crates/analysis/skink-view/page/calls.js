// A trace's calls. They always cover the whole trace, whatever is selected.

import { ROOT } from './call-tree.js';
import { button, element, fill } from './dom.js';
import { duration, grouped } from './format.js';

/** @import { Profile } from './profile.js' */
/**
 * @typedef {{ func: number, calls: number, self: number, total: number, mean: ?number, worst: ?number }} Sums
 * @typedef {{ elapsed: ?number, longest: ?number }} Elapsed An async function's mean and worst time from entry to exit.
 * @typedef {Sums & Elapsed & { callers: [func: ?number, calls: number][] }} FunctionCalls
 * @typedef {{ functions: FunctionCalls[], paths: [depth: number, func: number, calls: number][] }} Trace
 */

const MOST_ROWS = 500;
const COLUMNS = /** @type {const} */ (['calls', 'self', 'total', 'mean', 'worst', 'elapsed', 'longest']);

export class Calls {
  /** The call paths, keyed by the parent's path and the function. @type {Map<string, { path: number, calls: number }>} */
  #steps = new Map();
  #byFunction;

  /** @param {Trace} trace */
  constructor({ functions, paths }) {
    this.functions = functions;
    this.#byFunction = new Map(functions.map((row) => [row.func, row]));
    const line = [ROOT];
    paths.forEach(([depth, func, calls], index) => {
      line[depth + 1] = index + 1;
      this.#steps.set(`${line[depth]} ${func}`, { path: index + 1, calls });
    });
  }

  /** @param {number} func */
  of(func) {
    return this.#byFunction.get(func);
  }

  /** @param {number | undefined} path @param {number} func */
  step(path, func) {
    return this.#steps.get(`${path} ${func}`);
  }
}

export class CallsTable {
  root = element('div', { class: 'tree' });
  /** @type {typeof COLUMNS[number]} */
  #order = 'calls';

  /** @param {Profile} profile @param {Calls} calls @param {(func: number) => void} onSelect */
  constructor(profile, calls, onSelect) {
    this.profile = profile;
    this.calls = calls;
    this.onSelect = onSelect;
  }

  /** @param {?boolean[]} matches */
  show(matches) {
    const hasElapsed = this.calls.functions.some((row) => row.elapsed !== null);
    const columns = hasElapsed ? COLUMNS : COLUMNS.slice(0, COLUMNS.indexOf('elapsed'));
    const titles = columns.map((column, index) => {
      const sort = button(column[0].toUpperCase() + column.slice(1), () => {
        this.#order = column;
        this.show(matches);
        this.root.querySelectorAll('button')[index].focus();
      });
      return element('th', { class: 'number', 'aria-sort': column === this.#order ? 'descending' : 'none' }, sort);
    });
    const all = this.calls.functions.filter(({ func }) => !matches || matches[func]);
    all.sort((one, other) => (other[this.#order] ?? 0) - (one[this.#order] ?? 0));
    const rows = all.slice(0, MOST_ROWS).map((row) => {
      const { name, place } = this.profile.functions[row.func];
      const times = columns
        .slice(1)
        .map((column) => row[column])
        .map((time) => (time === null ? '' : duration(time)));
      const numbers = [grouped(row.calls), ...times].map((text) => element('td', { class: 'number' }, text));
      const open = button(name, () => this.onSelect(row.func), 'link');
      return element(
        'tr',
        {},
        ...numbers,
        element('td', { class: 'label' }, open, element('span', { class: 'faint' }, place)),
      );
    });
    const head = element('thead', {}, element('tr', {}, ...titles, element('th', {}, 'Function')));
    const more =
      all.length > MOST_ROWS &&
      element('p', { class: 'faint' }, `Search to see the other ${grouped(all.length - MOST_ROWS)}.`);
    fill(this.root, [element('table', { 'aria-label': 'Calls' }, head, element('tbody', {}, ...rows)), more]);
  }
}

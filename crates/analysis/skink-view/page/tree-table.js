// A tree as a table whose rows open and close.

import { element, fill, swatch } from './dom.js';
import { grouped, percent } from './format.js';

/** @import { Row } from './rows.js' */
/** @import { Weights } from './weights.js' */
/**
 * A line without a row stands for the siblings that are not shown yet.
 * @typedef {{ row: ?Row, rest: Row[], depth: number, isOpen: boolean, element: HTMLElement }} Line
 */

const PAGE = 200;
/** How deep the heaviest path is opened at first. */
const MOST_OPENED = 60;

export class TreeTable {
  #body = element('tbody');
  #head = element('thead');
  #table = element('table', { role: 'treegrid', tabindex: 0 }, this.#head, this.#body);
  root = element('div', { class: 'tree' }, this.#table);
  /** @type {Line[]} */
  #lines = [];
  /** @type {?Line} */
  #current = null;
  /** @type {(row: Row) => HTMLElement[]} */
  #cells = () => [];
  #onSelect;

  /** @param {string} label @param {(func: number) => void} onSelect */
  constructor(label, onSelect) {
    this.#onSelect = onSelect;
    this.#table.ariaLabel = label;
    this.#table.addEventListener('keydown', (event) => this.#onKey(event));
  }

  /** @param {Row[]} rows @param {Weights} weights @param {{ matches: ?boolean[], hasCalls: boolean, opensHeaviest: boolean }} options */
  show(rows, weights, { matches, hasCalls, opensHeaviest }) {
    const titles = ['Total', '', 'Self', ...(hasCalls ? ['Calls'] : [])].map((title) =>
      element('th', { class: 'number' }, title),
    );
    fill(this.#head, [element('tr', {}, ...titles, element('th', {}, 'Function'))]);
    const { profile } = weights.tree;
    this.#cells = (row) => {
      const [{ name, place }, look] = [profile.functions[row.func], weights.look(row.node)];
      const numbers = [
        profile.amount(row.total),
        percent(row.total, weights.whole),
        row.self ? profile.amount(row.self) : '',
      ];
      if (hasCalls) numbers.push(row.calls === undefined ? '' : grouped(row.calls));
      const label = element(
        'td',
        { class: 'label' },
        element('span', { class: 'twisty' }),
        swatch(look.paint.color),
        element(matches?.[row.func] ? 'mark' : 'span', { class: 'name' }, name),
        look.isInlined && element('span', { class: 'badge' }, 'inlined'),
        element('span', { class: 'faint' }, place),
      );
      return [...numbers.map((text) => element('td', { class: 'number' }, text)), label];
    };
    this.#lines = [];
    this.#current = null;
    this.#body.replaceChildren();
    this.#insert(0, rows, 0);
    if (!opensHeaviest) return;
    for (let index = 0; index < MOST_OPENED; index++) {
      const line = this.#lines[index];
      if (!line?.row?.hasChildren || line.row.total < rows[0].total / 10) break;
      this.#toggle(line);
    }
  }

  /** @param {number} index @param {Row[]} rows @param {number} depth */
  #insert(index, rows, depth) {
    const lines = rows.slice(0, PAGE).map((row) => this.#line(row, [], depth));
    if (rows.length > PAGE) lines.push(this.#line(null, rows.slice(PAGE), depth));
    const next = this.#lines[index]?.element ?? null;
    for (const line of lines) this.#body.insertBefore(line.element, next);
    this.#lines.splice(index, 0, ...lines);
  }

  /** @param {?Row} row @param {Row[]} rest @param {number} depth */
  #line(row, rest, depth) {
    const more = () => element('td', { colspan: 9, class: 'faint' }, `Show more of the other ${grouped(rest.length)}`);
    const made = element(
      'tr',
      { 'aria-level': depth + 1, style: `--depth:${depth}` },
      ...(row ? this.#cells(row) : [more()]),
    );
    if (row?.hasChildren) made.ariaExpanded = 'false';
    /** @type {Line} */
    const line = { row, rest, depth, isOpen: false, element: made };
    made.addEventListener('dblclick', () => this.#toggle(line));
    made.addEventListener('click', ({ target }) => {
      this.#select(line);
      if (!row || /** @type {Element} */ (target).matches('.twisty')) this.#toggle(line);
    });
    return line;
  }

  /** @param {Line} line */
  #toggle(line) {
    const index = this.#lines.indexOf(line);
    if (!line.row) {
      this.#lines.splice(index, 1)[0].element.remove();
      this.#insert(index, line.rest, line.depth);
      this.#select(this.#lines[index]);
    } else if (line.row.hasChildren) {
      line.isOpen = !line.isOpen;
      line.element.ariaExpanded = String(line.isOpen);
      if (line.isOpen) this.#insert(index + 1, line.row.children(), line.depth + 1);
      while (!line.isOpen && this.#lines[index + 1]?.depth > line.depth)
        this.#lines.splice(index + 1, 1)[0].element.remove();
    }
  }

  /** @param {Line | undefined} line */
  #select(line) {
    if (!line) return;
    this.#current?.element.removeAttribute('aria-selected');
    this.#current = line;
    line.element.ariaSelected = 'true';
    line.element.querySelector('td')?.scrollIntoView({ block: 'nearest' });
    if (line.row) this.#onSelect(line.row.func);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const line = this.#current;
    const index = line ? this.#lines.indexOf(line) : -1;
    const opens = event.key === 'ArrowRight' && !line?.isOpen;
    const closes = event.key === 'ArrowLeft' && line?.isOpen;
    if (line && (opens || closes || event.key === 'Enter')) this.#toggle(line);
    else if (event.key === 'ArrowDown' || event.key === 'ArrowRight') this.#select(this.#lines[index + 1]);
    else if (event.key === 'ArrowUp') this.#select(this.#lines[index - 1]);
    else if (event.key === 'ArrowLeft' && line)
      this.#select(this.#lines.slice(0, index).findLast(({ depth }) => depth < line.depth));
    else return;
    event.preventDefault();
  }
}

// A tree as a table whose rows open and close. It remembers which are open by their functions, so they stay open when the weights change.

import { element, fill, scrollToMiddle, swatch } from './dom.js';
import { grouped, percent } from './format.js';
import { NONE } from './profile.js';

/** @import { Coloring } from './colors.js' */
/** @import { Row } from './rows.js' */
/** @import { Weights } from './weights.js' */
/**
 * @typedef {object} Memory What is remembered of one row.
 * @property {boolean} [isOpen] It is missing until the row is first opened or closed.
 * @property {boolean} [isPinned] Whether the row is shown however many siblings come before it.
 * @property {number} limit How many of its children are shown.
 * @property {Map<number, Memory>} below By function.
 *
 * A line without a row stands for the siblings that are not shown yet, and has the memory of their parent.
 * @typedef {{ row: ?Row, memory: Memory, depth: number, element: HTMLElement }} Line
 */

const PAGE = 100;
/** How deep the heaviest path is opened at first. */
const MOST_OPENED = 60;
const INDENT = 9;
/** A name needs about this many pixels to be read. */
const NAME_ROOM = 150;

/** @param {Memory} parent @param {number} func */
function memoryOf(parent, func) {
  const memory = parent.below.get(func) ?? { limit: PAGE, below: new Map() };
  parent.below.set(func, memory);
  return memory;
}

export class TreeTable {
  #body = element('tbody');
  #head = element('thead');
  #table = element('table', { role: 'treegrid', tabindex: 0 }, this.#head, this.#body);
  #note = element('p', { class: 'faint' });
  root = element('div', { class: 'tree' }, this.#table, this.#note);
  /** @type {Memory} */
  #top = { limit: PAGE, below: new Map() };
  /** @type {Row[]} */
  #rows = [];
  /** @type {Line[]} */
  #lines = [];
  /** @type {?Memory} */
  #selected = null;
  /** @type {?boolean[]} */
  #matches = null;
  /** @type {(row: Row) => HTMLElement[]} */
  #cells = () => [];
  #isTopDown;
  #onSelect;

  /** @param {string} label @param {boolean} isTopDown @param {(func: number, node: number, isByKey: boolean) => void} onSelect */
  constructor(label, isTopDown, onSelect) {
    this.#isTopDown = isTopDown;
    this.#onSelect = onSelect;
    this.#table.ariaLabel = label;
    this.#table.addEventListener('keydown', (event) => this.#onKey(event));
  }

  /** @param {Row[]} rows @param {Weights} weights @param {Coloring} coloring */
  show(rows, weights, coloring) {
    const { tree, counts } = weights;
    const titles = ['Total', '', 'Self', ...(counts ? ['Calls'] : [])].map((title) =>
      element('th', { class: 'number' }, title),
    );
    fill(this.#head, [element('tr', {}, ...titles, element('th', {}, tree.byPackage ? 'Package' : 'Function'))]);
    const isByCaller = this.#isTopDown && counts?.isByPath === false;
    this.#note.textContent = isByCaller
      ? 'Times come from samples. A row has all the calls from its nearest traced caller, since --counts does not know their paths.'
      : '';
    this.#cells = (row) => {
      const { name, place } = tree.profile.functions[row.func];
      const isUnsampled = row.total === 0 && counts?.isByPath === false;
      const numbers = [
        isUnsampled ? '' : tree.profile.amount(row.total),
        isUnsampled ? '' : percent(row.total, weights.whole),
        row.self ? tree.profile.amount(row.self) : '',
      ];
      if (counts) numbers.push(row.calls === NONE ? '' : grouped(row.calls));
      const label = element(
        'td',
        { class: 'label' },
        element('span', { class: 'twisty' }),
        swatch(coloring.ofNode(weights, row.node).color),
        element(this.#matches?.[row.func] ? 'mark' : 'span', { class: 'name' }, name),
        weights.look(row.node).isInlined && element('span', { class: 'badge' }, 'inlined'),
        element('span', { class: 'faint' }, place),
      );
      return [...numbers.map((text) => element('td', { class: 'number' }, text)), label];
    };
    if (this.#isTopDown && rows !== this.#rows) this.#openHeaviest(rows);
    this.#rows = rows;
    this.#rebuild();
  }

  /** Marks the names of the functions that match a search. @param {?boolean[]} matches */
  highlight(matches) {
    const before = this.#matches;
    this.#matches = matches;
    for (const { row, element: made } of this.#lines) {
      if (row && !matches?.[row.func] !== !before?.[row.func]) fill(made, this.#cells(row));
    }
  }

  /** Opens the rows that lead to a row, selects it and scrolls to it. Returns `null` if there is no such row. @param {number[]} path */
  reveal(path) {
    let memory = this.#top;
    for (const func of path) {
      memory.isOpen = true;
      memory = memoryOf(memory, func);
      memory.isPinned = true;
    }
    this.#current()?.element.removeAttribute('aria-selected');
    this.#selected = path.length > 0 ? memory : null;
    if (this.#selected && !this.#current()) this.#rebuild();
    const line = this.#current();
    if (!line) return null;
    line.element.ariaSelected = 'true';
    this.#fitIndentation(line);
    scrollToMiddle(this.root, line.element);
    return this.#table;
  }

  /** @param {Row[]} rows */
  #openHeaviest(rows) {
    let [row, memory] = [rows[0], this.#top];
    for (let depth = 0; depth < MOST_OPENED && row?.hasChildren && row.total >= rows[0].total / 10; depth++) {
      memory = memoryOf(memory, row.func);
      memory.isOpen ??= true;
      row = row.children()[0];
    }
  }

  #rebuild() {
    this.#lines = this.#linesOf(this.#rows, this.#top, 0);
    fill(
      this.#body,
      this.#lines.map((line) => line.element),
    );
  }

  /** Returns the lines of some siblings and of all their open descendants. @param {Row[]} rows @param {Memory} parent @param {number} depth */
  #linesOf(rows, parent, depth) {
    /** @type {Line[]} */
    const lines = [];
    const pending = this.#siblings(rows, parent, depth).toReversed();
    for (let line; (line = pending.pop());) {
      lines.push(line);
      if (!line.row?.hasChildren || !line.memory.isOpen) continue;
      for (const child of this.#siblings(line.row.children(), line.memory, line.depth + 1).toReversed())
        pending.push(child);
    }
    return lines;
  }

  /** @param {Row[]} rows @param {Memory} parent @param {number} depth */
  #siblings(rows, parent, depth) {
    const shown = rows.filter((row, index) => index < parent.limit || parent.below.get(row.func)?.isPinned);
    const lines = shown.map((row) => this.#line(row, memoryOf(parent, row.func), depth, this.#cells(row)));
    if (shown.length === rows.length) return lines;
    const text = `Show more of the other ${grouped(rows.length - shown.length)}`;
    return [...lines, this.#line(null, parent, depth, [element('td', { colspan: 9, class: 'faint' }, text)])];
  }

  /** @param {?Row} row @param {Memory} memory @param {number} depth @param {HTMLElement[]} cells */
  #line(row, memory, depth, cells) {
    const made = element('tr', { 'aria-level': depth + 1, style: `--depth:${depth}` }, ...cells);
    if (row?.hasChildren) made.ariaExpanded = String(!!memory.isOpen);
    if (row && memory === this.#selected) made.ariaSelected = 'true';
    /** @type {Line} */
    const line = { row, memory, depth, element: made };
    made.addEventListener('dblclick', () => row && this.#toggle(line));
    made.addEventListener('click', ({ target }) => {
      this.#select(line, false);
      if (row && /** @type {Element} */ (target).matches('.twisty')) this.#toggle(line);
    });
    return line;
  }

  #current() {
    return this.#lines.find((line) => line.row && line.memory === this.#selected);
  }

  /** @param {Line} line */
  #toggle(line) {
    const { row, memory, depth } = line;
    if (!row?.hasChildren) return;
    memory.isOpen = !memory.isOpen;
    line.element.ariaExpanded = String(memory.isOpen);
    const start = this.#lines.indexOf(line) + 1;
    let end = start;
    while (this.#lines[end]?.depth > depth) this.#lines[end++].element.remove();
    const added = memory.isOpen ? this.#linesOf(row.children(), memory, depth + 1) : [];
    for (const child of added) this.#body.insertBefore(child.element, this.#lines[end]?.element ?? null);
    this.#lines = this.#lines.slice(0, start).concat(added, this.#lines.slice(end));
  }

  /** Selecting the line that stands for further siblings shows them. @param {Line | undefined} line @param {boolean} isByKey */
  #select(line, isByKey) {
    if (line && !line.row) {
      const index = this.#lines.indexOf(line);
      line.memory.limit += PAGE;
      this.#rebuild();
      line = this.#lines[index];
    }
    if (!line?.row) return;
    this.#current()?.element.removeAttribute('aria-selected');
    this.#selected = line.memory;
    line.element.ariaSelected = 'true';
    if (isByKey) this.#fitIndentation(line);
    line.element.querySelector('td')?.scrollIntoView({ block: 'nearest' });
    this.#onSelect(line.row.func, line.row.node, isByKey);
  }

  /** Narrows the indentation of a deep line's distant ancestors, so that its name is in view beside its numbers. @param {Line} line */
  #fitIndentation({ element: row, depth }) {
    const label = /** @type {HTMLElement} */ (row.lastElementChild);
    const room = Math.max(4 * INDENT, this.root.clientWidth - label.offsetLeft - NAME_ROOM);
    const narrowed = depth * INDENT > room ? depth - Math.floor(room / 2 / INDENT) : 0;
    this.#table.style.setProperty('--narrowed', String(narrowed));
    this.#table.style.setProperty('--narrow-indent', `${room / 2 / Math.max(1, narrowed)}px`);
    this.root.scrollLeft = 0;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const line = this.#current();
    const index = line ? this.#lines.indexOf(line) : -1;
    const isOpen = line?.row?.hasChildren && line.memory.isOpen;
    const toggles = event.key === (isOpen ? 'ArrowLeft' : 'ArrowRight') || event.key === 'Enter';
    if (event.altKey) return;
    if (line && toggles) this.#toggle(line);
    else if (event.key === 'ArrowDown' || event.key === 'ArrowRight') this.#select(this.#lines[index + 1], true);
    else if (event.key === 'ArrowUp')
      this.#select(
        this.#lines.slice(0, Math.max(0, index)).findLast(({ row }) => row),
        true,
      );
    else if (event.key === 'ArrowLeft' && line) {
      this.#select(
        this.#lines.slice(0, index).findLast(({ depth }) => depth < line.depth),
        true,
      );
    } else return;
    event.preventDefault();
  }
}

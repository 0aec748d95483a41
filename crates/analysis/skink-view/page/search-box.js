// The search field, with its list of matches and the buttons that step through them.

import { button, element, fill } from './dom.js';
import { counted, grouped } from './format.js';

/** @import { Found } from './search.js' */
/** @import { Weights } from './weights.js' */

/** The list holds this many matches at a time. */
const PAGE = 50;

export class SearchBox {
  input = element('input', {
    type: 'search',
    placeholder: 'Search ( / )',
    autocomplete: 'off',
    spellcheck: false,
    'aria-label': 'Search functions and files',
    'aria-controls': 'matches',
  });
  #list = element('div', { id: 'matches', role: 'listbox', tabindex: -1, 'aria-label': 'Matches' });
  #more = element('p', { class: 'faint' });
  #popup = element('div', { class: 'matches', hidden: true }, this.#list, this.#more);
  #count = element('span', { class: 'faint position' });
  #steps = [button('↑', () => this.step(-1, true)), button('↓', () => this.step(1, true))];
  root = element('div', { class: 'search' }, this.input, this.#count, ...this.#steps, this.#popup);
  /** @type {?{ found: Found, weights: Weights }} */
  #shown = null;
  /** The index of the selected function among the matches, or -1. */
  #position = -1;
  /** After typing, the steps begin at the best match, even if the selected function is a later one. */
  #isFresh = false;
  #onOpen;

  /** @param {(text: string) => void} onType @param {(func: number, takesFocus: boolean) => void} onOpen */
  constructor(onType, onOpen) {
    this.#onOpen = onOpen;
    ['Previous match', 'Next match'].forEach((label, index) => {
      this.#steps[index].ariaLabel = label;
      this.#steps[index].title = `${label} (${['N', 'n'][index]})`;
    });
    this.input.addEventListener('input', () => {
      this.#isFresh = true;
      onType(this.input.value);
    });
    for (const event of ['focus', 'blur']) this.input.addEventListener(event, () => this.#fillList(event === 'focus'));
    this.input.addEventListener('keydown', (event) => this.#onKey(event));
    // The field must keep the focus, or the list would close before the click.
    this.#popup.addEventListener('mousedown', (event) => event.preventDefault());
  }

  /** @param {string} text @param {?Found} found @param {Weights} weights @param {?number} selected */
  show(text, found, weights, selected) {
    if (this.input.value !== text) [this.input.value, this.#isFresh] = [text, false];
    this.#shown = found && { found, weights };
    const functions = found?.functions ?? [];
    this.#position = this.#isFresh || selected === null ? -1 : functions.indexOf(selected);
    const place = this.#position < 0 ? '' : `${grouped(this.#position + 1)} of `;
    this.#count.textContent = `${place}${grouped(functions.length)}${place ? '' : ' found'}`;
    for (const own of [this.#count, ...this.#steps]) own.hidden = !found;
    for (const own of this.#steps) own.disabled = functions.length === 0;
    this.#fillList(document.activeElement === this.input);
  }

  /** Opens the next or the previous match, and wraps around. @param {1 | -1} direction @param {boolean} takesFocus */
  step(direction, takesFocus) {
    const count = this.#shown?.found.functions.length ?? 0;
    const from = this.#position < 0 && direction < 0 ? 0 : this.#position;
    this.#open((from + direction + count) % count, takesFocus);
  }

  /** @param {number} position @param {boolean} takesFocus */
  #open(position, takesFocus) {
    const func = this.#shown?.found.functions[position];
    if (func === undefined) return;
    this.#isFresh = false;
    this.#onOpen(func, takesFocus);
  }

  /** @param {boolean} hasFocus */
  #fillList(hasFocus) {
    this.#popup.hidden = !hasFocus || !this.#shown;
    this.input.removeAttribute('aria-activedescendant');
    if (!hasFocus || !this.#shown) return;
    const { found, weights } = this.#shown;
    const { profile } = weights.tree;
    const current = Math.max(0, this.#position);
    const first = current - (current % PAGE);
    const options = found.functions.slice(first, first + PAGE).map((func, index) => {
      const { name, place } = profile.functions[func];
      const option = element(
        'div',
        { id: `match-${index}`, role: 'option', 'aria-selected': first + index === current },
        element('span', { class: 'name' }, name),
        element('span', { class: 'faint' }, element('bdi', {}, place)),
        element('span', {}, profile.amount(weights.byFunction().total[func])),
      );
      option.addEventListener('click', () => this.#open(first + index, true));
      return option;
    });
    fill(this.#list, options);
    const later = found.functions.length - first - options.length;
    const remarks = [
      options.length === 0 && 'No function that is shown matches.',
      later > 0 && `The arrow keys lead on to ${grouped(later)} more.`,
      found.unseen > 0 && `Outside the selection or in hidden frames: ${counted(found.unseen, 'function')}.`,
    ];
    this.#more.textContent = remarks.filter(Boolean).join(' ');
    const option = options[current - first];
    if (!option) return;
    this.input.setAttribute('aria-activedescendant', option.id);
    this.#list.scrollTop = option.offsetTop - (this.#list.clientHeight - option.offsetHeight) / 2;
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.isComposing) return;
    if (event.key === 'Enter') this.#open(Math.max(0, this.#position), true);
    else if (event.key === 'ArrowDown') this.step(1, false);
    else if (event.key === 'ArrowUp') this.step(-1, false);
    else return;
    event.preventDefault();
  }
}

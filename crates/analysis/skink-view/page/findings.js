// The findings of `skink explain`, as cards.

import { button, element, fill, ignoresSelection, scrollToMiddle } from './dom.js';

/**
 * @typedef {object} Finding
 * @property {number} func
 * @property {?number} line
 * @property {string} title
 * @property {string} place
 * @property {string} stake
 * @property {string} explanation
 * @property {string[]} related
 * @property {string} fix
 */

/** @param {Finding} finding @param {(func: number, line: ?number) => void} [onOpen] */
export function findingCard(finding, onOpen) {
  return element(
    'article',
    { class: 'finding' },
    element('h3', {}, finding.title, element('span', { class: 'badge' }, finding.stake)),
    onOpen ? button(finding.place, () => onOpen(finding.func, finding.line), 'link') : null,
    element('p', {}, finding.explanation),
    element('ul', {}, ...finding.related.map((text) => element('li', {}, text))),
    element('p', {}, element('b', {}, 'Fix: '), finding.fix),
  );
}

export class FindingsList {
  root = element('div', { class: 'findings' });
  #cards;

  /** @param {Finding[]} findings @param {string[]} notes @param {(func: number, line: ?number) => void} onOpen */
  constructor(findings, notes, onOpen) {
    const none = 'No findings: none of the faults that Skink knows took a notable share of the time.';
    this.#cards = findings.map((finding) => ({ func: finding.func, card: findingCard(finding, onOpen) }));
    fill(this.root, [
      ignoresSelection('Findings are'),
      findings.length === 0 && element('p', { class: 'faint' }, none),
      ...this.#cards.map(({ card }) => card),
      ...notes.map((note) => element('p', { class: 'faint' }, note)),
    ]);
  }

  /** @param {?boolean[]} matches */
  show(matches) {
    for (const { func, card } of this.#cards) card.classList.toggle('match', !!matches?.[func]);
  }

  /** Scrolls to a function's first finding. Returns its link, or `null` if there is none. @param {?number} func */
  reveal(func) {
    const card = this.#cards.find((own) => own.func === func)?.card;
    if (card) scrollToMiddle(this.root, card);
    return card?.querySelector('button') ?? null;
  }
}

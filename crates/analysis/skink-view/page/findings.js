// The findings of `skink explain`, as cards.

import { button, element } from './dom.js';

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

/** @param {Finding} finding @param {(func: number) => void} [onOpen] */
export function findingCard(finding, onOpen) {
  return element(
    'article',
    { class: 'finding' },
    element('h3', {}, finding.title, element('span', { class: 'badge' }, finding.stake)),
    onOpen ? button(finding.place, () => onOpen(finding.func), 'link') : null,
    element('p', {}, finding.explanation),
    element('ul', {}, ...finding.related.map((text) => element('li', {}, text))),
    element('p', {}, element('b', {}, 'Fix: '), finding.fix),
  );
}

/** @param {Finding[]} findings @param {string[]} notes @param {(func: number) => void} onOpen */
export function findingsList(findings, notes, onOpen) {
  const none = 'No findings: none of the faults that Skink knows took a notable share of the time.';
  return element(
    'div',
    { class: 'findings' },
    element(
      'p',
      { class: 'faint' },
      findings.length > 0 ? 'These are for the whole profile, whatever is selected.' : none,
    ),
    ...findings.map((finding) => findingCard(finding, onOpen)),
    ...notes.map((note) => element('p', { class: 'faint' }, note)),
  );
}

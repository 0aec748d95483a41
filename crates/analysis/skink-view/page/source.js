// A function's lines, with their weights, and below each what the JIT decided there.

import { element } from './dom.js';
import { findingCard } from './findings.js';

/** @import { Finding } from './findings.js' */
/** @import { functionTimes } from './function-times.js' */
/** @import { Func, Profile } from './profile.js' */

const NOTABLE_SELF_SHARE = 0.2;

/**
 * @param {Profile} profile
 * @param {Func} func
 * @param {ReturnType<typeof functionTimes>} times
 * @param {Record<number, string[]>} remarks
 * @param {Finding[]} findings
 */
export function sourceTable(profile, func, { self, total, selfByLine, totalByLine }, remarks, findings) {
  const saved = profile.sources.get(func.file ?? '') ?? {};
  const body = Array.from({ length: func.length }, (_, index) => (func.line ?? 0) + index);
  const marked = [...totalByLine.keys(), ...Object.keys(remarks).map(Number), ...findings.map(({ line }) => line ?? 0)];
  const numbers = [...new Set([...body, ...marked])].filter(Boolean).toSorted((one, other) => one - other);
  if (numbers.length === 0) return null;
  const texts = numbers.map((number) => (saved[number]?.[0] ? '…' : '') + (saved[number]?.[1] ?? ''));
  const indentation = texts.reduce(
    (least, text) => (text.trim() ? Math.min(least, text.search(/\S/)) : least),
    Infinity,
  );
  // The lines that matter in a function which mostly calls others are those of its calls.
  const [heats, whole] = self >= NOTABLE_SELF_SHARE * total ? [selfByLine, self] : [totalByLine, total];
  const [hottest] = heats.ranked().find(([number]) => number > 0) ?? [];

  const rows = numbers.flatMap((number, index) => {
    const heat = whole > 0 ? (heats.get(number) ?? 0) / whole : 0;
    const follows = index === 0 || numbers[index - 1] === number - 1;
    const line = element(
      'tr',
      { class: follows ? 'line' : 'line after-gap', 'data-line': number, style: `--heat:${Math.sqrt(heat)}` },
      ...[selfByLine, totalByLine].map((tally) => weightCell(profile, tally.get(number))),
      element('td', { class: 'number faint' }, String(number)),
      element('td', { class: 'code' }, texts[index].slice(indentation)),
    );
    line.classList.toggle('hottest-line', number === hottest);
    const notes = [
      ...findings.filter((finding) => finding.line === number).map((finding) => findingCard(finding)),
      ...(remarks[number] ?? []).map((text) => element('div', { class: 'remark' }, text)),
    ];
    return notes.length > 0
      ? [line, element('tr', { class: 'notes' }, element('td', { colspan: 3 }), element('td', {}, ...notes))]
      : [line];
  });
  const titles = ['Self', 'Total', 'Line'].map((title) => element('th', { class: 'number' }, title));
  /** @param {(number | undefined)[]} weights @param {string} text */
  const summary = (weights, text) =>
    element(
      'tr',
      {},
      ...weights.map((weight) => weightCell(profile, weight)),
      element('td'),
      element('td', { class: 'faint' }, text),
    );
  const isRecursive = [...totalByLine.values()].reduce((sum, weight) => sum + weight, 0) > 1.001 * total;
  const foot = element(
    'tfoot',
    {},
    totalByLine.has(0) && summary([selfByLine.get(0), totalByLine.get(0)], 'At no known line'),
    total > 0 &&
      summary([self, total], isRecursive ? 'In all. It is recursive, so the totals of its lines overlap.' : 'In all'),
  );
  return element(
    'section',
    { class: 'source', 'aria-label': 'Source' },
    element(
      'table',
      {},
      element('thead', {}, element('tr', {}, ...titles, element('th'))),
      element('tbody', {}, ...rows),
      foot,
    ),
    !texts.some(Boolean) && element('p', { class: 'faint' }, 'The profile has no source for it.'),
  );
}

/** @param {Profile} profile @param {number | undefined} weight */
function weightCell(profile, weight) {
  return element('td', { class: 'number' }, weight ? profile.amount(weight) : '');
}

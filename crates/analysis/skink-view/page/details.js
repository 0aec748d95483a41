// The pane for one function.

import { button, element, swatch } from './dom.js';
import { findingCard } from './findings.js';
import { counted, percent } from './format.js';
import { functionTimes } from './function-times.js';
import { sourceTable } from './source.js';

/** @import { Calls } from './calls.js' */
/** @import { Child } from './dom.js' */
/** @import { Finding } from './findings.js' */
/** @import { Weights } from './weights.js' */
/**
 * What `skink explain` knows about functions, by their indexes.
 * @typedef {object} Knowledge
 * @property {Finding[]} findings
 * @property {Record<number, Record<number, string[]>>} remarks By line.
 * @property {Record<number, [time: string, text: string][]>} histories
 */

const MOST_CALLERS = 8;

/** @param {Weights} weights @param {number} index @param {Knowledge} known @param {?Calls} calls @param {(func: number) => void} onSelect @returns {Child[]} */
export function details(weights, index, known, calls, onSelect) {
  const { profile } = weights.tree;
  const func = profile.functions[index];
  const heading = [element('h2', {}, func.name), element('p', { class: 'faint place' }, func.place)];
  if (index >= profile.firstStandIn) {
    return [
      ...heading,
      element('p', {}, 'This is native code that no guest function called. Turn on "Native frames" to see it.'),
    ];
  }
  const times = functionTimes(weights, index);
  const findings = known.findings.filter((finding) => finding.func === index);
  const [history, traced] = [known.histories[index], calls?.of(index)];
  const callers = (traced?.callers ?? []).slice(0, MOST_CALLERS).map(([caller, count]) => {
    const name =
      caller === null ? 'no traced function' : button(profile.functions[caller].name, () => onSelect(caller), 'link');
    return element('li', {}, `${counted(count, 'call')} from `, name);
  });
  const paints = times.paints.ranked().map(([paint, time]) => ({ ...profile.paints[paint], time }));
  return [
    ...heading,
    element(
      'dl',
      {},
      figure('Total', profile.amountAndShare(times.total, weights.whole)),
      figure(func.kind === 'guest' ? 'Self, with builtins' : 'Self', profile.amountAndShare(times.self, weights.whole)),
      times.inlined > 0 && figure('Inlined', percent(times.inlined, times.total)),
      !!traced && figure('Whole trace', counted(traced.calls, 'call')),
    ),
    element(
      'div',
      { class: 'bar' },
      ...paints.map(({ color, time }) => element('i', { style: `flex:${time};background:${color}` })),
    ),
    element(
      'p',
      { class: 'legend' },
      ...paints.map(({ color, name, time }) =>
        element('span', {}, swatch(color), `${name} ${percent(time, times.total)}`),
      ),
    ),
    callers.length > 0 && element('ul', {}, ...callers),
    ...findings.filter(({ line }) => !line).map((finding) => findingCard(finding)),
    sourceTable(profile, func, times, known.remarks[index] ?? {}, findings),
    history && element('h3', {}, 'History'),
    history && element('table', { class: 'history' }, ...history.map(historyRow)),
  ];
}

/** @param {string} title @param {string} value */
function figure(title, value) {
  return element('div', {}, element('dt', {}, title), element('dd', {}, value));
}

/** @param {[string, string]} event */
function historyRow([time, text]) {
  return element('tr', {}, element('td', { class: 'number faint' }, time), element('td', {}, text));
}

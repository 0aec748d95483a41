// The routes of a service and their slowest requests. Choosing one filters the rest of the page.

import { button, element, fill, ignoresSelection, swatch } from './dom.js';
import { duration, grouped, percent } from './format.js';

/** @import { Range, Tag } from './profile.js' */
/**
 * `parts` has a time for each of the `partNames`, and `behind` the routes that ran while the request was ready.
 * @typedef {{ parts: number[], behind: [route: string, time: number][] }} Breakdown
 * @typedef {Breakdown & { id: string, start: number, duration: number, status: ?number }} Request
 * @typedef {Breakdown & { name: string, count: number, p50: number, p99: number, cpu: number, slowest: Request[] }} Route
 * @typedef {{ partNames: string[], routes: Route[] }} Requests
 */

/** These can be told apart with any common colour blindness. */
const PART_COLORS = ['#e69f00', '#d55e00', '#cc79a7', '#009e73', '#0072b2', '#56b4e9', '#8a919b', '#7a5c00'];
const SHOWN_CAUSES = 3;

export class RequestsTable {
  root = element('div', { class: 'tree requests' });

  /** @param {Requests} requests @param {(tag: ?Tag, view?: Range) => void} onChoose */
  constructor({ partNames, routes }, onChoose) {
    this.partNames = partNames;
    this.routes = routes;
    this.onChoose = onChoose;
  }

  /** @param {?Tag} chosen */
  show(chosen) {
    const isChosen = (/** @type {Tag} */ [key, value]) => chosen?.[0] === key && chosen[1] === value;
    /** @param {Tag} tag @param {string} label @param {string[]} numbers @param {Breakdown} time @param {Range} [view] */
    const row = (tag, label, numbers, time, view) => {
      const link = button(label, () => this.#choose(isChosen(tag) ? null : tag, label, view), 'link');
      link.ariaPressed = String(isChosen(tag));
      return element(
        'tr',
        isChosen(tag) ? { 'aria-selected': true } : {},
        element('td', { class: 'label', style: `--depth:${view ? 2 : 0}` }, link),
        ...numbers.map((text) => element('td', { class: 'number' }, text)),
        element('td', { class: 'parts' }, this.#bar(time)),
      );
    };
    const rows = this.routes.flatMap((route) => {
      const quantiles = [route.p50, route.p99].map((time) => (route.count > 0 ? duration(time) : ''));
      const numbers = [grouped(route.count), ...quantiles, duration(route.cpu)];
      const isOpen = isChosen(['route', route.name]) || route.slowest.some(({ id }) => isChosen(['request', id]));
      const own = row(['route', route.name], route.name, numbers, route);
      if (!isOpen) return [own];
      const slowest = route.slowest.map((request) => {
        const { id, start, status } = request;
        const label = `${duration(request.duration)} at ${duration(start)}, ${status ? `status ${status}` : 'closed early'}`;
        return row(['request', id], label, ['', '', '', ''], request, { start, end: start + request.duration + 1 });
      });
      return [own, ...slowest];
    });
    const titles = ['Count', 'p50', 'p99', 'CPU'].map((title) => element('th', { class: 'number' }, title));
    const head = element('tr', {}, element('th', {}, 'Route'), ...titles, element('th', {}, 'Elapsed time'));
    const keys = this.partNames.map((name, part) => element('span', {}, swatch(PART_COLORS[part]), name));
    const hint = 'Choose a route or one of its slowest requests to see only its samples.';
    fill(this.root, [
      ignoresSelection('These figures are'),
      element('table', {}, element('thead', {}, head), element('tbody', {}, ...rows)),
      element('p', { class: 'legend' }, ...keys),
      element('p', { class: 'faint' }, rows.length > 0 ? hint : 'No request was answered.'),
    ]);
  }

  /** The rows are made anew, so the keyboard's place has to be restored. @param {?Tag} tag @param {string} label @param {Range} [view] */
  #choose(tag, label, view) {
    this.onChoose(tag, tag ? view : undefined);
    [...this.root.querySelectorAll('button')].find((link) => link.textContent === label)?.focus();
  }

  /** @param {Breakdown} time */
  #bar({ parts, behind }) {
    const total = parts.reduce((sum, time) => sum + time, 0);
    const causes = behind.slice(0, SHOWN_CAUSES).map(([route, time]) => `${route} ${percent(time, total)}`);
    const ranked = [...parts.entries()].filter(([, time]) => time >= total / 100 && time > 0);
    const pieces = ranked.map(([part, time]) =>
      element('i', { style: `flex:${time};background:${PART_COLORS[part]}` }),
    );
    const words = ranked
      .toSorted((one, other) => other[1] - one[1])
      .map(([part, time]) => {
        const name = this.partNames[part];
        return `${name} ${percent(time, total)}${name === 'behind others' && causes.length > 0 ? ` (${causes.join(', ')})` : ''}`;
      });
    return element(
      'div',
      {},
      element('div', { class: 'bar' }, ...pieces),
      element('div', { class: 'faint' }, words.join(', ')),
    );
  }
}

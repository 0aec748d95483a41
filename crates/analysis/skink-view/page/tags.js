// The program's own tags, and the weight of each value. Choosing one filters the rest of the page.

import { button, element, fill, ignoresSelection } from './dom.js';
import { Tally } from './weights.js';

/** @import { Profile, Tag } from './profile.js' */

const MOST_ROWS = 500;

export class TagsTable {
  root = element('div', { class: 'tree' });

  /** @param {Profile} profile @param {string[]} hiddenKeys @param {(tag: ?Tag) => void} onChoose */
  constructor(profile, hiddenKeys, onChoose) {
    const [byContext, byTag] = [new Float64Array(profile.contexts.length), new Tally()];
    for (const { contexts, allWeights } of profile.threads) {
      contexts.forEach((context, sample) => (byContext[context] += allWeights[sample]));
    }
    profile.contexts.forEach((tags, context) => tags.forEach((tag) => byTag.add(tag, byContext[context])));
    this.rows = byTag.ranked().filter(([tag]) => !hiddenKeys.includes(profile.tags[tag][0]));
    this.whole = byContext.reduce((sum, weight) => sum + weight);
    this.profile = profile;
    this.onChoose = onChoose;
  }

  /** @param {?Tag} chosen */
  show(chosen) {
    const rows = this.rows.slice(0, MOST_ROWS).map(([index, weight], place) => {
      const tag = this.profile.tags[index];
      const isChosen = tag.every((text, part) => text === chosen?.[part]);
      const choose = () => {
        this.onChoose(isChosen ? null : tag);
        this.root.querySelectorAll('button')[place].focus();
      };
      return element(
        'tr',
        isChosen ? { 'aria-selected': true } : {},
        element('td', { class: 'number' }, this.profile.amountAndShare(weight, this.whole)),
        element('td', {}, button(tag.join('='), choose, 'link')),
      );
    });
    const head = element('tr', {}, element('th', { class: 'number' }, 'Total'), element('th', {}, 'Tag'));
    const more = this.rows.length > MOST_ROWS ? `These are the largest ${MOST_ROWS} of ${this.rows.length}. ` : '';
    fill(this.root, [
      ignoresSelection('These figures are'),
      element('table', {}, element('thead', {}, head), element('tbody', {}, ...rows)),
      element('p', { class: 'faint' }, `${more}Choose a tag to see only its samples.`),
    ]);
  }
}

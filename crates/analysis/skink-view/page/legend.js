// The footer, which explains the colours, the marks and the keys.

import { element, swatch } from './dom.js';

/** @import { Coloring } from './colors.js' */
/** @import { Child } from './dom.js' */
/** @import { Profile } from './profile.js' */

/** @param {Profile} profile @param {Coloring} coloring @param {number} tabCount @returns {Child[]} */
export function legend(profile, coloring, tabCount) {
  const curves = new Map(profile.memory.flatMap((row) => row.curves).map(({ name, color }) => [name, color]));
  const keys = `Keys: 1–${tabCount} tabs, / search, n next match, arrows move, Enter zooms, Esc goes back`;
  return [
    ...coloring.legend.map(({ name, color }) => element('span', {}, swatch(color), name)),
    element('span', {}, '» inlined'),
    profile.hasTimeline && mark('▬', 'gc', 'GC pause'),
    profile.hasTimeline && mark('▼', 'deopt', 'Deopt'),
    ...[...curves].map(([name, color]) => profile.showsTimeline && mark('━', color, name)),
    element('span', { class: 'faint keys' }, keys),
  ];
}

/** @param {string} shape @param {string} color The name of one of the theme's. @param {string} name */
function mark(shape, color, name) {
  return element('span', {}, element('i', { class: 'glyph', style: `color:var(--${color})` }, shape), name);
}

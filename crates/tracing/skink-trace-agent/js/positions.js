/**
 * Makes errors in code that `vm` runs show the positions that they would have without probes. Test runners depend on
 * columns: they look them up in source maps, and find an inline snapshot's call by them.
 *
 * @satisfies {MakePositions}
 */
((units, sourceText) => {
  'use strict';

  const { withoutProbes } = sourceText;
  const OWN_SCRIPTS = ['skink:loader', 'skink:probes'];
  const LINE_BREAKS = '\n\r\u2028\u2029';

  /**
   * Returns how many units of probes come before `position` in its line. Several texts may have one name, so this returns
   * nothing unless the position has that column in this one.
   * @param {ProbedUnit} unit
   * @param {number} position
   * @param {number} column
   */
  const shiftAt = ({ text, columnOffset }, position, column) => {
    // A `sourceURL` makes V8 ignore the offset.
    const start = position + 1 + columnOffset === column ? 0 : position + 1 - column;
    if (start < 0 || position > text.length || (start > 0 && !LINE_BREAKS.includes(text[start - 1]))) return undefined;
    const before = text.slice(start, position);
    return before.includes('\n') ? undefined : before.length - withoutProbes(before).length;
  };

  /** @param {NodeJS.CallSite} site */
  const restored = (site) => {
    const column = site.getColumnNumber() ?? 0;
    let shift;
    for (const unit of units.get(site.getFileName() ?? '') ?? []) shift ??= shiftAt(unit, site.getPosition(), column);
    if (!shift) return site;
    const original = column - shift;
    /** @type {Record<PropertyKey, unknown>} */
    const overrides = {
      __proto__: null,
      getColumnNumber: () => original,
      toString() {
        const text = `${site}`;
        const end = text.endsWith(')') ? ')' : '';
        return `${text.slice(0, text.lastIndexOf(':'))}:${original}${end}`;
      },
    };
    return new Proxy(site, {
      get(_, key) {
        const value = Reflect.get(site, key);
        // A call site's methods accept no other receiver.
        return overrides[key] ?? (typeof value === 'function' && key !== 'constructor' ? value.bind(site) : value);
      },
    });
  };

  return {
    restoreSites(sites) {
      let kept = 0;
      for (const site of sites) if (!OWN_SCRIPTS.includes(site.getFileName() ?? '')) sites[kept++] = restored(site);
      sites.length = kept;
    },
    restoreQuote(error) {
      const { stack } = error;
      const [location, quote, marker, ...rest] = typeof stack === 'string' ? stack.split('\n') : [];
      if (marker === undefined || withoutProbes(quote) === quote) return;
      const [start, end] = [marker.indexOf('^'), marker.length].map((at) => withoutProbes(quote.slice(0, at)).length);
      const moved = marker.endsWith('^') ? marker.slice(0, start).padEnd(end, '^') : '';
      Reflect.set(error, 'stack', [location, withoutProbes(quote), moved, ...rest].join('\n'));
    },
  };
});

// The steps and observations that the tests of the viewer share. They use only what the pages of Playwright and
// Puppeteer have in common.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';

export function readReport(file) {
  const report = JSON.parse(readFileSync(`${file}.json`));
  /** Of functions with one name, this returns the heaviest. */
  const named = (name) =>
    report.functions.filter((row) => row.name === name).toSorted((a, b) => b.total_ms - a.total_ms)[0];
  /** Returns the part of an address that selects a function. */
  const linkTo = (name) => ({
    function: name,
    at: `${named(name).file.replace(`${process.cwd()}/`, '')}:${named(name).line}`,
  });
  return { ...report, named, linkTo };
}

/** Formats milliseconds as the page does. */
export function shown(ms) {
  if (ms > 0 && ms < 0.0995) return `${(ms * 1000).toFixed(ms < 0.001 ? 2 : 0)} µs`;
  if (ms < 999.5) return `${ms.toFixed(ms < 9.95 ? 1 : 0)} ms`;
  return `${(ms / 1000).toFixed(ms < 99_995 ? 2 : 0)} s`;
}

/** Asserts that the times in `parts` add up to `whole`, as far as their rounding lets one tell. */
export function assertSum(parts, whole) {
  const [sum, ...terms] = [whole, ...parts.filter(Boolean)].map((text) => {
    const [, number, decimals = '', unit] = text.match(/(\d+(?:\.(\d+))?) (µs|ms|s)/);
    const scale = { µs: 1e-3, ms: 1, s: 1e3 }[unit];
    return { ms: number * scale, error: (0.5001 * scale) / 10 ** decimals.length };
  });
  const add = (key) => terms.reduce((total, term) => total + term[key], 0);
  assert.ok(Math.abs(add('ms') - sum.ms) <= add('error') + sum.error, `${parts} against ${whole}`);
}

export class Driver {
  constructor(page) {
    this.page = page;
  }

  /** Goes to a fragment of the address, as pasting a link into the same tab does. */
  async visit(fragment) {
    await this.page.evaluate(async (hash) => {
      document.activeElement.blur();
      scrollTo(0, 0);
      if (location.hash.slice(1) === hash) return;
      const changed = new Promise((resolve) => addEventListener('hashchange', resolve, { once: true }));
      location.hash = hash;
      await changed;
    }, new URLSearchParams(fragment).toString());
  }

  /** Steps through the history. */
  go(steps) {
    return this.page.evaluate(
      (delta) =>
        new Promise((resolve) => {
          addEventListener('popstate', () => resolve(), { once: true });
          history.go(delta);
        }),
      steps,
    );
  }

  async press(...keys) {
    for (const key of keys) await this.page.keyboard.press(key);
  }

  /** Clicks with the mouse on the first element that has the text, which fails if something covers it. */
  async click(selector, text = '') {
    const point = await this.page.evaluate(
      ([css, wanted]) => {
        const target = [...document.querySelectorAll(css)].find((own) => own.textContent.includes(wanted));
        if (!target) return null;
        target.scrollIntoView({ block: 'nearest', inline: 'nearest' });
        const { left, top, width, height } = target.getBoundingClientRect();
        const [x, y] = [left + Math.min(width / 2, 20), top + height / 2];
        return target.contains(document.elementFromPoint(x, y)) ? [x, y] : null;
      },
      [selector, text],
    );
    await this.page.mouse.click(...(point ?? assert.fail(`cannot click ${selector} ${text}`)));
  }

  tab(title) {
    return this.click('[role=tab]', title);
  }

  toggle(title) {
    return this.click('.switches label', title);
  }

  /** Replaces a field's text in one edit. */
  fill(selector, text) {
    return this.page.evaluate(
      ([css, own]) => {
        document.querySelector(css).focus();
        document.querySelector(css).select();
        document.execCommand('insertText', false, own);
      },
      [selector, text],
    );
  }

  bounds(selector) {
    return this.page.evaluate((css) => document.querySelector(css).getBoundingClientRect().toJSON(), selector);
  }

  /** Types a search, the last letter with a key of its own. */
  async search(text) {
    await this.press('/');
    assert.ok(await this.hasFocus('.search input'));
    await this.fill('.search input', text.slice(0, -1));
    await this.page.keyboard.type(text.at(-1));
  }

  async typeRange(start, end) {
    await this.fill('.range input', start);
    await this.fill('.range input:last-of-type', end);
    await this.press('Enter');
  }

  /** Returns the text of each element that is displayed. */
  texts(selector) {
    return this.page.evaluate(
      (css) => [...document.querySelectorAll(css)].filter((own) => own.checkVisibility()).map((own) => own.innerText),
      selector,
    );
  }

  async text(selector) {
    return (await this.texts(selector))[0];
  }

  /** Returns the texts of each row's cells. The last is the row's name alone, if it has one. */
  rows(selector) {
    return this.page.evaluate(
      (css) =>
        Array.from(document.querySelectorAll(css), (row) =>
          Array.from(row.querySelectorAll('td'), (cell) => (cell.querySelector('.name, button') ?? cell).textContent),
        ).filter((cells) => cells.length > 0),
      selector,
    );
  }

  property(selector, name) {
    return this.page.evaluate(([css, key]) => document.querySelector(css)[key], [selector, name]);
  }

  hasFocus(selector) {
    return this.page.evaluate((css) => document.activeElement.matches(css), selector);
  }

  /** Asserts that the start of an element is on the screen, and that nothing covers or clips it. */
  async assertInView(selector) {
    const isInView = await this.page.evaluate((css) => {
      const target = document.querySelector(css);
      const { left, top, width } = target.getClientRects()[0];
      return target.contains(document.elementFromPoint(left + Math.min(width / 2, 30), top + 7));
    }, selector);
    assert.ok(isInView, `${selector} is not in view`);
  }

  /** Returns the name and place of each box of the flame graph that is on the screen and wide enough to read. */
  boxes() {
    return this.page.evaluate(() => {
      const [canvas, tooltip] = ['.flame canvas', '.tooltip'].map((css) => document.querySelector(css));
      const [{ left, top, bottom, width }, boxes] = [canvas.getBoundingClientRect(), new Map()];
      for (let clientY = top + 9; clientY < Math.min(bottom, innerHeight); clientY += 19) {
        for (let clientX = left + 1; clientX < left + width; clientX += width / 14) {
          if (clientY < 0) break;
          canvas.dispatchEvent(new MouseEvent('mousemove', { clientX, clientY }));
          const [name, place] = Array.from(tooltip.children, (own) => own.textContent);
          if (!tooltip.hidden) boxes.set(`${name} ${place}`, { name, place });
        }
      }
      canvas.dispatchEvent(new MouseEvent('mouseleave'));
      return [...boxes.values()];
    });
  }

  async hasBox(wanted) {
    return (await this.boxes()).some(({ name }) => name === wanted);
  }

  zoomed() {
    return this.page.evaluate(() => document.querySelector('.flame').dataset.zoomed);
  }
}

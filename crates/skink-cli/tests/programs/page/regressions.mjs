// The geometry of the regression commands' pages, and what their marks claim.
import assert from 'node:assert/strict';
import { flameColor, textOf, withBrowser } from './browser.mjs';

/** Runs in the page, and returns whatever is clipped, collides or is too small to read. */
function faultsOfLayout() {
  const faults = [];
  const root = document.documentElement;
  if (root.tagName === 'HTML' && root.scrollWidth > root.clientWidth) faults.push('the page scrolls sideways');
  for (const picture of document.querySelectorAll('svg')) {
    const frame = picture.getBoundingClientRect();
    if (frame.width === 0) continue;
    const labels = Array.from(picture.querySelectorAll('text'), (text) => [text, text.getBoundingClientRect()]);
    labels.forEach(([text, box], index) => {
      const size = parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
      if (size < 11 || size > 16) faults.push(`${text.textContent} has ${size} px`);
      if (box.left < frame.left || box.right > frame.right || box.top < frame.top || box.bottom > frame.bottom)
        faults.push(`${text.textContent} is clipped`);
      for (const [other, { left, right, top, bottom }] of labels.slice(0, index)) {
        if (left < box.right && box.left < right && top + 1 < box.bottom && box.top + 1 < bottom)
          faults.push(`${text.textContent} collides with ${other.textContent}`);
      }
    });
  }
  for (const cell of document.querySelectorAll('td:not(:empty)')) {
    const range = document.createRange();
    range.selectNodeContents(cell);
    const lines = new Set(Array.from(range.getClientRects(), (box) => Math.round(box.top))).size;
    if (cell.scrollWidth > cell.clientWidth + 1) faults.push(`${cell.textContent} overflows its cell`);
    if (lines > Math.ceil(cell.textContent.length / 12)) faults.push(`${cell.textContent} has ${lines} lines`);
  }
  return faults;
}

const boxOf = (locator) =>
  locator.evaluate((shape) => {
    const { x, y, width, height } = shape.getBBox();
    return { left: x, right: x + width, top: y, width, height };
  });
const figure = (page, title) => page.locator('figure', { has: page.getByRole('heading', { name: title }) });

async function checkAlerts(page) {
  await page.getByRole('link', { name: 'tripled' }).first().click();
  assert.equal(await textOf(page, ':target h3'), 'tripled');
  assert.match(await textOf(page, ':target figcaption'), /The newest point, in the ring, is at 3[56]\d\.\d ms/);
  const tripled = page.locator(':target svg:visible');
  assert.ok((await tripled.locator('text').allTextContents()).includes('release…ghtly-0040'));
  assert.match(await tripled.locator('title').first().textContent(), /regression at release-2026-nightly-0040: /);
  // The newest point is far above the level, whose line stops before it.
  const [points, level] = await Promise.all([tripled.locator('.points'), tripled.locator('.level').last()].map(boxOf));
  assert.ok(level.top - points.top > 100 && level.right < points.right && level.width > points.width / 3);
  assert.equal(await tripled.locator('.beyond').count(), 0);

  // The points halfway between two levels leave the change's position in doubt.
  const blurred = figure(page, 'blurred').locator('svg:visible');
  const [band, all] = await Promise.all(['.range', '.points'].map((it) => boxOf(blurred.locator(it))));
  const middle = all.left + all.width / 2;
  assert.ok(band.left < middle && middle < band.right && band.width < all.width / 4, JSON.stringify(band));

  const spike = figure(page, 'spike');
  assert.match(await spike.innerText(), /1 point is above the scale, at \d{4} ms/);
  const [dots, mark] = await Promise.all(['.points', '.beyond'].map((it) => boxOf(spike.locator(`${it}:visible`))));
  assert.ok(dots.height > 100 && mark.top + mark.height < dots.top);
  assert.match(await figure(page, 'huge').innerText(), /In instructions retired\. Lower is better/);
}

async function checkComparison(page) {
  const sides = [figure(page, 'Base: old'), figure(page, 'New: young')];
  const [base, next] = await Promise.all(sides.map((side) => boxOf(side.locator('svg:visible .bars'))));
  assert.ok(base.width > 30 && next.left - base.right > 150, JSON.stringify([base, next]));
  assert.match(await sides[1].innerText(), /1 run is above the scale, at \d\.\d+ s/);
  assert.equal(await sides[1].locator('svg:visible .beyond').count(), 1);
}

async function checkDifference(page) {
  assert.deepEqual(await page.locator('table').last().locator('td.name').allTextContents(), ['grew']);
  const [steady, grew] = [await flameColor(page, 0.4, 2), await flameColor(page, 0.86, 2)];
  const unsampled = await flameColor(page, 0.95, 1);
  assert.deepEqual([steady, grew, unsampled], ['#dcdfe4', '#d55e00', '#dcdfe4']);
  await page.locator('.flame canvas').click({ position: { x: 100, y: 2 * 19 + 5 } });
  assert.match(await textOf(page, '[role=status]'), /^steady: .*, within noise$/);
}

await withBrowser(async (open) => {
  assert.deepEqual(await (await open('chart.svg')).evaluate(faultsOfLayout), []);
  const checks = { 'alerts.html': checkAlerts, 'compare.html': checkComparison, 'diff.html': checkDifference };
  for (const [file, check] of Object.entries(checks)) {
    for (const width of [390, 700, 1280]) {
      const page = await open(file, { viewport: { width, height: 800 } });
      assert.deepEqual(await page.evaluate(faultsOfLayout), [], `${file} at ${width} px`);
      await check(page);
      await page.close();
    }
  }
});

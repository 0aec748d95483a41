// The page of TypeScript's compiler, against what `skink report` says of the same profile.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { flameColor, textOf, withBrowser } from './browser.mjs';

const [all, range] = ['all', 'range'].map((name) => JSON.parse(readFileSync(`${name}.json`)));
const shown = (ms) => (ms < 999.5 ? `${ms.toFixed(ms < 9.95 ? 1 : 0)} ms` : `${(ms / 1000).toFixed(2)} s`);
const named = (name) => all.functions.find((row) => row.name === name);
const INTERPRETER = '#ee8866';

await withBrowser(async (open) => {
  const page = await open('page.html');
  const status = () => textOf(page, '.status');
  const zoomed = () => page.locator('.flame').getAttribute('data-zoomed');
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  assert.equal(await status(), shown(all.total_ms));
  assert.equal(await flameColor(page, 0.002, 1), INTERPRETER);

  // The main thread's track shows what ran, along its bottom edge.
  const paintedShare = await page.locator('.canvases canvas').evaluateAll(([canvas]) => {
    const { data } = canvas.getContext('2d').getImageData(0, canvas.height - 1, canvas.width, 1);
    return data.filter((alpha, index) => index % 4 === 3 && alpha > 0).length / canvas.width;
  });
  assert.ok(paintedShare > 0);

  // Search, and open the source.
  await press('/');
  await page.keyboard.type('checksourcefileworker');
  assert.ok(
    (await status()).startsWith(`1 function: ${shown(named('checkSourceFileWorker').total_ms)} (`),
    await status(),
  );
  assert.notEqual(await flameColor(page, 0.002, 1), INTERPRETER);
  await press('Enter');
  assert.match(
    await textOf(page, '.source'),
    /function checkSourceFileWorker\(node[^]*\d m?s\s+\d+\s+forEach\(node.statements/,
  );
  await press('2');
  assert.equal(await textOf(page, '.tree mark'), 'checkSourceFileWorker');
  await page.getByRole('searchbox').fill('');

  // The inverted tree has the report's self times, and opens to the callers.
  await page.getByRole('tab', { name: 'Inverted' }).click();
  const revenue = page.locator('.tree tr', { hasText: 'revenue' }).first();
  assert.equal(await revenue.locator('td').nth(2).innerText(), shown(named('revenue').self_ms));
  await revenue.click();
  await press('ArrowRight', 'ArrowDown');
  assert.equal(await page.locator('tr[aria-selected]').getAttribute('aria-level'), '2');

  // Zoom, with the mouse and with keys.
  await press('1');
  await page.locator('.flame canvas').dblclick({ position: { x: 5, y: 2 * 19 + 5 } });
  assert.notEqual(await zoomed(), 'All');
  assert.equal(await flameColor(page, 0.99, 2), await flameColor(page, 0.002, 2));
  await press('ArrowDown', 'ArrowDown', 'Enter');
  assert.equal(await zoomed(), await textOf(page, '.details h2'));
  await press('Escape');
  assert.equal(await zoomed(), 'All');

  // A range, typed and dragged, and a thread left out.
  await page.getByLabel('Range start').fill('0.5');
  await page.getByLabel('Range end').fill('1.5');
  await press('Enter');
  assert.equal(await status(), shown(range.total_ms));
  const { x, y, width } = await page.locator('.canvases').boundingBox();
  await page.mouse.move(x + width / 4, y + 15);
  await page.mouse.down();
  await page.mouse.move(x + width / 2, y + 15);
  await page.mouse.up();
  assert.ok(Math.abs((await page.getByLabel('Range end').inputValue()) / (all.duration_ms / 2000) - 1) < 0.02);
  await page.getByRole('button', { name: 'Reset' }).click();
  await page.locator('.labels input').first().uncheck();
  assert.equal(await status(), shown(all.total_ms - Math.max(...all.threads.map((thread) => thread.total_ms))));
  await page.locator('.labels input').first().check();
  await page.getByLabel('Native frames').check();
  assert.equal(await status(), shown(all.total_ms));

  // A finding leads to its line, and stands below it.
  await page.getByRole('tab', { name: 'Findings' }).click();
  await page.locator('.findings .finding', { hasText: 'revenue has a megamorphic' }).getByRole('button').click();
  const below = page.locator('.source tr', { hasText: '<- here' }).locator('+ tr');
  assert.match(await below.innerText(), /megamorphic property access[^]*Fix: [^]*megamorphic lookup/);

  const background = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: 'dark' });
  assert.notEqual(await background(), light);

  // A small screen scrolls down, and leaves the flame graph room for ten rows.
  await page.getByRole('tab', { name: 'Flame graph' }).click();
  for (const screen of [390, 700, 1280]) {
    await page.setViewportSize({ width: screen, height: 700 });
    await flameColor(page, 0, 0);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), screen);
    assert.ok((await page.locator('.flame').boundingBox()).height >= 10 * 19, `${screen} px`);
  }
});

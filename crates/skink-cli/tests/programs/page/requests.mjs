// The page of a service with the routes /own, /quick and /pool.
import assert from 'node:assert/strict';
import { textOf, withBrowser } from './browser.mjs';

await withBrowser(async (open) => {
  const page = await open('page.html');
  const search = page.getByLabel('Search functions and files');
  /** Returns whether any sample that is shown has a function with this text in its name. */
  async function has(text) {
    await search.fill(text);
    const count = parseInt(await textOf(page, '.status'));
    await search.fill('');
    return count > 0;
  }
  const choose = (name) => page.getByRole('button', { name, exact: true }).click();
  const whole = await textOf(page, '.status');
  await page.getByRole('tab', { name: 'Requests' }).click();
  assert.match(await textOf(page, 'tr:has(button:text-is("GET /own"))'), /^GET \/own\s+8\s/);
  assert.match(await textOf(page, 'tr:has(button:text-is("GET /quick"))'), /behind others [\d.]+% \(GET \/own/);

  await choose('GET /pool');
  assert.deepEqual([await has('[thread pool]'), await has('spin ')], [true, false]);
  await page.getByLabel('Async callers').uncheck();
  assert.equal(await has('[thread pool]'), false);
  await page.getByLabel('Async callers').check();

  await choose('GET /own');
  assert.deepEqual([await has('[thread pool]'), await has('spin ')], [false, true]);
  const route = await textOf(page, '.status');
  await page
    .getByRole('button', { name: /status 200/ })
    .first()
    .click();
  assert.match(await textOf(page, '.chip'), /^Only request=\d+\.\d+/);
  assert.ok(await has('spin '));
  assert.notEqual(await textOf(page, '.status'), route);

  await page.locator('.chip').click();
  assert.equal(await textOf(page, '.status'), whole);
});

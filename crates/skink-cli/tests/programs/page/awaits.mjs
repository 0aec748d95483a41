// The page of a program that awaits and blocks.
import assert from 'node:assert/strict';
import { textOf, withBrowser } from './browser.mjs';

await withBrowser(async (open) => {
  const page = await open('page.html');
  /** Returns how many functions with samples have this text in their names. */
  async function found(text) {
    await page.getByLabel('Search functions and files').fill(text);
    return parseInt(await textOf(page, '.status'));
  }
  assert.deepEqual([await found('[async]'), await found('awaitsIt'), await found('[waiting: lock]')], [1, 1, 1]);
  await page.getByLabel('Async callers').uncheck();
  assert.deepEqual([await found('[async]'), await found('blocksLater')], [0, 1]);
  await found('awaitsIt');
  // It may have been sampled as it started.
  assert.match(await textOf(page, '.status'), /^(0 functions|1 function: \d+(\.\d)? ms \(\d(\.\d)?%\))/);
});

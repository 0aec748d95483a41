import assert from 'node:assert/strict';
import { flameColor, textOf, withBrowser } from './browser.mjs';

await withBrowser(async (open) => {
  const trace = await open('trace.html');
  await trace.getByRole('tab', { name: 'Calls' }).click();
  assert.match(await textOf(trace, '.tree tbody tr'), /^1,235\t.*leaf/);
  await trace.locator('.tree').getByRole('button', { name: 'leaf' }).click();
  assert.match(await textOf(trace, '.details'), /1,234 calls from loop\n1 call from \(top level\)/);
  await trace.getByRole('searchbox').fill('loop');
  await trace.keyboard.press('Enter');
  await trace.getByRole('tab', { name: 'Top-down' }).click();
  assert.match(await textOf(trace, '.tree tbody tr:has(mark)'), /\t1\t.*loop/);

  const heap = await open('heap.html');
  await heap.getByRole('tab', { name: 'Top-down' }).click();
  assert.match(await textOf(heap, '.tree tbody tr'), /512 MiB.*main/s);
  const background = () => heap.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  const light = await background();
  await heap.emulateMedia({ colorScheme: 'dark' });
  assert.notEqual(await background(), light);

  // Though every line has shifted, main is one box, with what grew and what did not below it.
  const diff = await open('diff.html');
  const [main, alsoMain, grew, same] = await Promise.all(
    [
      [0.5, 1],
      [0.9, 1],
      [0.5, 2],
      [0.9, 2],
    ].map(([share, row]) => flameColor(diff, share, row)),
  );
  assert.deepEqual([main, alsoMain, grew, same], ['#d55e00', '#d55e00', '#d55e00', '#dcdfe4']);
  await diff.locator('.flame canvas').click({ position: { x: 300, y: 2 * 19 + 5 } });
  assert.equal(await textOf(diff, '[role=status]'), 'grew: 100 ms to 500 ms (+400 ms)');
});

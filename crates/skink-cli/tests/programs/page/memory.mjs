// The pages of a recording with --alloc: that of its time, and that of its live memory.
import assert from 'node:assert/strict';
import { textOf, withBrowser } from './browser.mjs';

const isPainted = (canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, 4).data.some(Boolean);

await withBrowser(async (open) => {
  const time = await open('time.html');
  assert.match(await textOf(time, '.labels .memory'), /^Memory \d+\s+peak \d+ MiB$/);
  const row = time.locator('canvas.memory');
  const { width } = await row.boundingBox();
  await row.hover({ position: { x: 0.8 * width, y: 20 } });
  assert.match(await textOf(time, '.tooltip'), /Resident memory: \d+ MiB/);
  assert.ok(await row.evaluate(isPainted), 'no curve reaches the top');

  const live = await open('live.html');
  assert.equal(await live.locator('.canvases canvas').count(), 1);
  assert.match(await textOf(live, '.source .line:has-text("<- keeps")'), /^[1-4]\d MiB\t[1-4]\d MiB\t7\t/);
  await live.getByLabel('Range end, in seconds').fill('0.001');
  await live.keyboard.press('Enter');
  assert.equal(await textOf(live, '.status'), '0 B');
});

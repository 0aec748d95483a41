// Choosing threads and a range in the page of TypeScript's compiler.
import assert from 'node:assert/strict';
import { readReport, shown } from './driver.mjs';

const [all, range] = ['all', 'range'].map(readReport);

export async function oneClickPicksOneThreadOrAll(driver) {
  const [main, second] = all.threads.toSorted((one, other) => other.total_ms - one.total_ms);
  assert.equal(await driver.text('.thread .names'), `typescript/_tsc.js\n${main.name} ${main.tid}`);
  await driver.click(`.thread [aria-label^=Only][aria-label$=" ${second.tid}"]`);
  assert.equal(await driver.text('.status'), shown(second.total_ms));
  assert.match(await driver.text('.corner'), /^1 of \d+ threads/);
  await driver.click('[aria-label="All threads"]');
  assert.equal(await driver.text('.status'), shown(all.total_ms));
  await driver.click('.thread input');
  assert.equal(await driver.text('.status'), shown(Math.round((all.total_ms - main.total_ms) * 1000) / 1000));
}

export async function aRangeIsTypedOrDraggedAndAWrongOneIsFlagged(driver) {
  const observe = async () => [await driver.text('.status'), await driver.property('.range input', 'ariaInvalid')];
  await driver.typeRange('0.5', '1.5');
  assert.deepEqual([await observe(), await driver.text('.notices')], [[shown(range.total_ms), 'false'], '']);
  const { x, y, width } = await driver.bounds('.canvases');
  await driver.page.mouse.move(x + width / 4, y + 15);
  await driver.page.mouse.down();
  await driver.page.mouse.move(x + width / 2, y + 15);
  await driver.page.mouse.up();
  const end = await driver.property('.range input:last-of-type', 'value');
  assert.ok(Math.abs(end / (all.duration_ms / 2000) - 1) < 0.02, end);
  await driver.click('.range button', 'Reset');
  assert.equal(await driver.text('.status'), shown(all.total_ms));

  for (const [wrong, notice] of [
    ['9999_10000', /starts after the profile's end/],
    ['-1_1', /before 0/],
    ['soon', /two numbers/],
  ]) {
    await driver.visit({ range: wrong });
    assert.match(await driver.text('.notices'), notice);
  }
  await driver.typeRange('0.7', '0.2');
  assert.deepEqual(await observe(), [shown(all.total_ms), 'true']);
  assert.match(await driver.text('.notices'), /must end after it starts/);
  await driver.assertInView('.notices');
}

export async function whatIgnoresTheSelectionSaysSo(driver) {
  const link = { tab: 'findings', ...all.linkTo('revenue') };
  await driver.visit(link);
  assert.deepEqual(await driver.texts('.unselective'), []);
  for (const narrowing of [{ threads: all.threads[0].tid }, { range: '0.1_1.5' }]) {
    await driver.visit({ ...link, ...narrowing });
    const [tab, pane] = await driver.texts('.unselective');
    assert.equal(tab, 'Findings are for the whole profile, not for the selection.');
    assert.match(pane, /findings.* for the whole profile/);
  }
}

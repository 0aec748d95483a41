// The state of the page of TypeScript's compiler: in its address, and in its trees.
import assert from 'node:assert/strict';
import { readReport } from './driver.mjs';

const all = readReport('all');

export async function reloadingBackAndALinkRestoreThePage(driver) {
  const observe = () =>
    driver.page.evaluate(() => ({
      texts: ['[role=tab][aria-selected=true]', '.status', '.details h2', '.tree [aria-selected]', '.corner'].map(
        (css) => document.querySelector(css)?.textContent,
      ),
      fields: Array.from(document.querySelectorAll('input'), (own) =>
        own.type === 'checkbox' ? own.checked : own.value,
      ),
    }));
  const steps = [
    () => driver.tab('Top-down'),
    () => driver.click('.thread [aria-label^=Only]'),
    async () => {
      await driver.fill('.range input', '0.01');
      await driver.press('Enter');
    },
    () => driver.toggle("Node's internals"),
    // All the letters are one step.
    () => driver.search('checkSourceFile'),
    () => driver.press('Enter'),
  ];
  const seen = [await observe()];
  for (const step of steps) {
    await step();
    assert.notDeepEqual(await observe(), seen.at(-1));
    seen.push(await observe());
  }
  const link = await driver.page.evaluate(() => location.hash.slice(1));
  await driver.page.reload();
  assert.deepEqual(await observe(), seen.at(-1));
  await driver.assertInView('.tree [aria-selected] .name');
  for (const earlier of seen.slice(0, -1).toReversed()) {
    await driver.go(-1);
    assert.deepEqual(await observe(), earlier);
  }
  await driver.visit(link);
  assert.deepEqual(await observe(), seen.at(-1));
}

export async function textInTheAddressStaysText(driver) {
  const text = '<img src=x onerror=alert(1)>&tab=inverted#%zz+"';
  await driver.search(text);
  // The address follows typing after a moment.
  await driver.page.evaluate(async () => {
    const { value } = document.querySelector('.search input');
    while (new URLSearchParams(location.hash.slice(1)).get('search') !== value)
      await new Promise(requestAnimationFrame);
  });
  await driver.visit({ search: text, function: text, tag: text, value: text, tab: text, threads: text, zoom: 1e12 });
  assert.equal(await driver.property('.search input', 'value'), text);
  assert.equal(
    await driver.text('.notices'),
    `The address names a function that this profile does not have: ${text}\nNo thread is selected.`,
  );
  assert.ok((await driver.text('.chip')).includes(text));
  assert.equal(await driver.page.evaluate(() => document.images.length), 0);
}

export async function openRowsSurviveAChangeOfTabOrRange(driver) {
  const names = () => driver.texts('.tree .name');
  await driver.visit({ tab: 'inverted' });
  const closed = await names();
  await driver.click('.tree .name', 'revenue');
  assert.equal((await driver.rows('.tree [aria-selected]'))[0][3], 'revenue');
  await driver.press('ArrowRight', 'ArrowDown');
  assert.equal(await driver.property('.tree [aria-selected]', 'ariaLevel'), '2');
  await driver.click('.tree .name', 'revenue');
  const opened = await names();
  assert.ok(opened.length > closed.length);
  await driver.page.evaluate(() => (document.querySelector('.tree').scrollTop = 300));
  await driver.press('2', '1', '3');
  assert.deepEqual([await names(), await driver.property('.tree', 'scrollTop')], [opened, 300]);
  await driver.typeRange('0', String(all.duration_ms));
  assert.deepEqual(await names(), opened);
  await driver.click('.tree [aria-selected] .twisty');
  assert.deepEqual(await names(), closed);
}

// The graph and the trees of TypeScript's compiler: the first screen, folding, packages, and callers and callees.
import assert from 'node:assert/strict';
import { flameColor } from './browser.mjs';
import { assertSum, readReport, shown } from './driver.mjs';

const [all, packages] = ['all', 'packages'].map(readReport);
const isLoader = ({ place }) => place.startsWith('node:internal/modules/');

export async function theFirstScreenHasTheUsersHotCode(driver) {
  assert.equal(await driver.text('.status'), shown(all.total_ms));
  assert.equal(await driver.text('.hottest button'), 'revenue');
  await driver.assertInView('.hottest button');
  assert.equal(await driver.text('.details h2'), 'revenue');
  assert.ok((await driver.property('.flame', 'clientHeight')) >= 15 * 19);
  assert.ok(await driver.hasBox('executeCommandLine'));
  // The main thread's track shows what ran, along its bottom edge.
  const isPainted = await driver.page.evaluate(() => {
    const canvas = document.querySelector('.canvases canvas');
    return canvas
      .getContext('2d')
      .getImageData(0, canvas.height - 1, canvas.width, 1)
      .data.some(Boolean);
  });
  assert.ok(isPainted);
}

export async function internalsAreFoldedUntilAskedFor(driver) {
  await driver.click('.hottest button', 'revenue');
  const boxes = await driver.boxes();
  assert.ok(boxes.some(({ name }) => name === 'revenue') && !boxes.some(isLoader));
  await driver.visit({});
  await driver.toggle("Node's internals");
  assert.ok((await driver.boxes()).some(isLoader));
  await driver.toggle('Native frames');
  assert.equal(await driver.text('.status'), shown(all.total_ms));
}

export async function theGraphZoomsWithTheMouseAndWithKeys(driver) {
  await driver.click('.thread [aria-label^=Only]');
  await driver.page.evaluate(() => (document.querySelector('.flame').scrollTop = 0));
  const { x, y } = await driver.bounds('.flame canvas');
  // The two drivers have different names for this option.
  await driver.page.mouse.click(x + 5, y + 2 * 19 + 5, { clickCount: 2, count: 2 });
  assert.notEqual(await driver.zoomed(), 'All');
  await driver.press('ArrowDown', 'ArrowDown', 'Enter');
  assert.equal(await driver.zoomed(), await driver.text('.details h2'));
  await driver.press('Escape');
  assert.equal(await driver.zoomed(), 'All');
  await driver.go(-1);
  await driver.click('.stage > button', 'Zoom out');
  assert.equal(await driver.zoomed(), 'All');
}

export async function packagesGroupAndColourTheGraph(driver) {
  const swatchOf = (name) =>
    driver.page.evaluate((wanted) => {
      const entry = [...document.querySelectorAll('footer > span')].find((own) => own.textContent === wanted);
      const parts = entry.firstChild.style.backgroundColor.match(/\d+/g);
      return `#${parts.map((part) => Number(part).toString(16).padStart(2, '0')).join('')}`;
    }, name);
  await driver.visit({ internals: 1, tab: 'inverted' });
  await driver.toggle('Group by package');
  const rows = await driver.rows('.tree tbody tr');
  for (const name of ['typescript', 'shop', '(Node.js)']) {
    const group = packages.groups.find((own) => own.name === name);
    assert.equal(rows.find((row) => row.at(-1) === name)[2], shown(group.self_ms), name);
  }
  await driver.click('.tree .name', 'shop');
  assert.equal((await driver.rows('.members tr'))[0][2], 'revenue');

  // Zoomed in on, a function and its nearest callers fill the first rows.
  await driver.visit(all.linkTo('checkSourceFile'));
  await driver.press('1', 'Enter');
  const byTier = await flameColor(driver.page, 0.5, 3);
  await driver.toggle('Colour by package');
  assert.equal(await flameColor(driver.page, 0.5, 3), await swatchOf('typescript'));
  assert.notEqual(await swatchOf('typescript'), await swatchOf('shop'));
  await driver.toggle('Colour by package');
  assert.equal(await flameColor(driver.page, 0.5, 3), byTier);
  await driver.toggle('Group by package');
  assert.deepEqual([await driver.hasBox('typescript'), await driver.hasBox('checkSourceFile')], [true, false]);
}

export async function callersAndCalleesAreShownTogether(driver) {
  const section = (title) => driver.rows(`.neighbours [aria-label=${title}] tr`);
  await driver.visit(all.linkTo('checkSourceFileWorker'));
  await driver.tab('Callers and callees');
  const total = shown(all.named('checkSourceFileWorker').total_ms);
  const [callers, [own, self], callees] = await Promise.all(['Callers', 'Function', 'Callees'].map(section));
  assert.deepEqual([callers.at(-1)[2], own], ['checkSourceFile', [total, '100.0%', 'checkSourceFileWorker']]);
  assertSum(
    callers.map(([time]) => time),
    total,
  );
  assertSum(
    [self, ...callees].map(([time]) => time),
    total,
  );
  await driver.click('.neighbours [aria-label=Callers] tr:last-child button');
  assert.equal((await section('Callees'))[0][2], 'checkSourceFileWorker');

  // In a recursion, no neighbour has more than the function itself.
  await driver.visit({ tab: 'neighbours', ...all.linkTo('bind') });
  assert.equal((await section('Function'))[0][0], shown(all.named('bind').total_ms));
  assert.ok((await driver.rows('.neighbours tr')).every(([, share]) => parseFloat(share) <= 100));
  assert.match(await driver.text('.neighbours p'), /It is recursive/);
}

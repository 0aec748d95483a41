// Searching the page of TypeScript's compiler.
import assert from 'node:assert/strict';
import { readReport, shown } from './driver.mjs';

const all = readReport('all');
const SELECTED_NAME = '.tree [aria-selected] .name';

export async function exactMatchesComeFirstAndTheOthersAreAStepAway(driver) {
  await driver.search('bind');
  const names = await driver.texts('[role=option] .name');
  assert.ok(all.named('getBindAndCheckDiagnosticsForFile').total_ms > all.named('bind').total_ms);
  assert.equal(names[0], 'bind');
  await driver.assertInView('[role=option]');
  const current = async () => [parseInt(await driver.text('.position')), await driver.text('.details h2')];
  await driver.press('Enter');
  assert.deepEqual(await current(), [1, 'bind']);
  await driver.click('[aria-label="Next match"]');
  await driver.press('n');
  assert.deepEqual(await current(), [3, names[2]]);
  await driver.click('[aria-label="Previous match"]');
  await driver.press('N', 'N');
  assert.equal((await current())[0], parseInt(await driver.text('.status')));

  await driver.press('/', 'ArrowDown', 'ArrowDown');
  assert.deepEqual([await current(), await driver.hasFocus('.search input')], [[2, names[1]], true]);
  await driver.click('[role=option]:nth-child(4)');
  assert.deepEqual(await current(), [4, names[3]]);
  // After typing, Enter leads to the best match, though the selected function matches too.
  await driver.search('BIND');
  await driver.press('Enter', '/');
  assert.deepEqual(await current(), [1, 'bind']);
}

export async function aMatchIsInViewAndFocusedInEveryTab(driver) {
  async function find(tab, name) {
    await driver.visit({ tab });
    await driver.search(name);
    await driver.press('Enter');
    assert.equal(await driver.text('.details h2'), name);
  }
  await find('flame', 'checkCallExpression');
  assert.deepEqual([await driver.hasBox('checkCallExpression'), await driver.hasFocus('.flame')], [true, true]);
  await find('findings', 'revenue');
  assert.ok(await driver.hasFocus('.finding.match button'));
  await driver.assertInView('.finding.match button');
  await find('findings', 'executeCommandLine');
  assert.ok(await driver.hasFocus('.details'));
  await driver.assertInView('.details h2');
  // The second has next to no self time, so the inverted tree has it far down, or only as a caller.
  for (const [tab, name] of [
    ['neighbours', 'bind'],
    ['inverted', 'checkSourceFile'],
    ['top-down', 'checkCallExpression'],
  ]) {
    await find(tab, name);
    assert.deepEqual([await driver.text(SELECTED_NAME), await driver.hasFocus('.tree, .tree table')], [name, true]);
    await driver.assertInView(SELECTED_NAME);
  }
}

export async function escapeClearsASearch(driver) {
  await driver.visit({ tab: 'inverted' });
  const observe = async () => [
    await driver.property('.search input', 'value'),
    await driver.text('.status'),
    await driver.texts('.tree mark, .matches, .position'),
  ];
  for (const keys of [['Escape'], ['Enter', 'Escape']]) {
    await driver.search('revenue');
    assert.ok((await driver.text('.status')).startsWith(`1 function: ${shown(all.named('revenue').total_ms)} (`));
    assert.equal(await driver.text('.tree mark'), 'revenue');
    await driver.press(...keys);
    assert.deepEqual(await observe(), ['', shown(all.total_ms), []]);
  }
  await driver.search('node:internal/modules/cjs');
  assert.match(await driver.text('.matches p'), /No function that is shown matches.* in hidden frames: \d+ functions/);
}

// The source pane of the page of TypeScript's compiler.
import assert from 'node:assert/strict';
import { assertSum, readReport, shown } from './driver.mjs';

const all = readReport('all');

export async function thePaneAccountsForAllOfAFunctionsTime(driver) {
  for (const name of ['revenue', 'checkSourceFileWorker', 'bind']) {
    await driver.visit(all.linkTo(name));
    const [total, parts] = (await driver.text('.account')).split(' = ');
    assert.equal(total, shown(all.named(name).total_ms));
    assertSum(parts.split(' + '), total);
    const rows = await driver.rows('.source tr:not(.notes)');
    const sums = rows.pop();
    assert.deepEqual(sums.slice(0, 2), [all.named(name).self_ms ? shown(all.named(name).self_ms) : '', total]);
    assertSum(
      rows.map(([self]) => self),
      sums[0] || '0 ms',
    );
    if (name === 'bind') assert.match(sums[3], /It is recursive/);
    else
      assertSum(
        rows.map(([, time]) => time),
        total,
      );
  }
}

export async function thePaneScrollsToTheFindingOrTheHottestLine(driver) {
  // Both lines are the sixtieth or so of their functions.
  await driver.tab('Findings');
  await driver.click('.findings button', 'slow.js');
  await driver.assertInView('.notes .finding h3');
  await driver.assertInView('.details h2');
  const [line, notes] = await driver.texts('.line:has(+ .notes .finding), .notes:has(.finding)');
  assert.match(line, /<- here/);
  assert.match(notes, /megamorphic property access[^]*Fix: [^]*megamorphic lookup/);

  await driver.search('spinLate');
  await driver.press('Enter');
  assert.match(await driver.text('.hottest-line'), /<- hottest/);
  await driver.assertInView('.hottest-line .code');
}

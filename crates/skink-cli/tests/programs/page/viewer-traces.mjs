// The pages of `calls.js`, traced in three ways and profiled by V8.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { readReport, shown } from './driver.mjs';

/** Returns the calls and the name of each row of the top-down tree, once the row of the deepest function is open. */
async function callsInTree(driver) {
  await driver.visit({ tab: 'top-down' });
  await driver.search('leaf');
  await driver.press('Enter');
  return (await driver.rows('.tree tbody tr')).map((row) => row.slice(3).join(' '));
}

async function theShortestCallsAreInTheTrees(driver) {
  const rows = await callsInTree(driver);
  for (const row of ['1 once', '3 leaf', '1 spin']) assert.ok(rows.includes(row), `${row} is not in ${rows}`);
  await driver.press('3');
  assert.ok((await driver.rows('.tree tbody tr')).some((row) => row.slice(3).join(' ') === '3 leaf'));
  await driver.press('4');
  assert.deepEqual((await driver.rows('[aria-label=Callers] tr'))[0].slice(2), ['3', 'once']);
  await driver.visit({ tab: 'calls' });
  await driver.search('once');
  await driver.press('Enter');
  assert.ok(await driver.hasFocus('.tree [aria-selected] button'));
  await driver.assertInView('.tree [aria-selected] button');
}

async function aRangeHasThePartOfEachCallInIt(driver) {
  const [middle, { log }] = ['middle', 'log'].map(readReport);
  const start = Math.floor(log.find(({ name }) => name === 'spin').start_ms);
  await driver.visit({ tab: 'top-down', range: `${(start + 20) / 1000}_${(start + 60) / 1000}` });
  const spin = (await driver.rows('.tree tbody tr')).find((row) => row[4] === 'spin');
  assert.ok(middle.named('spin').self_ms > 0);
  assert.deepEqual(spin.slice(2, 4), [shown(middle.named('spin').self_ms), '0']);
  assert.equal(await driver.text('.notices'), '');
  await driver.visit({ tab: 'inverted', range: `0_${(start + 20) / 1000}` });
  assert.ok((await driver.rows('.tree tbody tr')).some((row) => row.slice(3).join(' ') === '3 leaf'));
  await driver.tab('Calls');
  assert.match(await driver.text('.tree .unselective'), /for the whole profile/);
}

async function aRangeBeyondTheLogIsFlagged(driver) {
  const end = readReport('short-log').trace.log_end_ms;
  assert.equal(await driver.text('.notices'), '');
  await driver.visit({ range: `0_${(end - 0.001) / 1000}` });
  assert.doesNotMatch(await driver.text('.notices'), /call log/);
  await driver.visit({ range: `${(end + 20) / 1000}_${(end + 60) / 1000}` });
  assert.match(await driver.text('.notices'), /^The call log was full after .* --log-limit\.$/);
}

async function countsAreInTheTreeEvenWithoutSamples(driver) {
  const rows = await callsInTree(driver);
  for (const row of ['1 once', '3 leaf', '1 spin']) assert.ok(rows.includes(row), `${row} is not in ${rows}`);
  await driver.visit({ tab: 'top-down', range: '0_100' });
  assert.match(await driver.text('.notices'), /Calls are left out/);
  assert.ok(!(await driver.texts('.tree th')).includes('Calls'));
}

async function positionTicksAreLines(driver) {
  const { nodes } = JSON.parse(readFileSync('calls.cpuprofile'));
  const ticks = nodes
    .filter(({ callFrame }) => callFrame.functionName === 'spin')
    .flatMap((node) => node.positionTicks ?? []);
  await driver.search('spin');
  await driver.press('Enter');
  const lines = (await driver.rows('.source .line')).filter(([self]) => self).map((row) => Number(row[2]));
  assert.ok(lines.length > 0 && lines.every((number) => ticks.some(({ line }) => line === number)), String(lines));
}

export const CHECKS_BY_PAGE = {
  'trace.html': { theShortestCallsAreInTheTrees, aRangeHasThePartOfEachCallInIt },
  'short-log.html': { aRangeBeyondTheLogIsFlagged },
  'counts.html': { countsAreInTheTreeEvenWithoutSamples },
  'cpuprofile.html': { positionTicksAreLines },
};

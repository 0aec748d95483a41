// The page of TypeScript's compiler, and those of traces and a `.cpuprofile`, against what `skink report` says of the
// same profiles. The argument names the browser. If `SCREENSHOTS` names a folder, each check leaves a picture there.
import assert from 'node:assert/strict';
import { load, withBrowser } from './browser.mjs';
import { Driver } from './driver.mjs';
import * as address from './viewer-address.mjs';
import * as graph from './viewer-graph.mjs';
import * as search from './viewer-search.mjs';
import * as selection from './viewer-selection.mjs';
import * as source from './viewer-source.mjs';
import { CHECKS_BY_PAGE } from './viewer-traces.mjs';

const SCREENS = { laptop: { width: 1366, height: 768 }, narrow: { width: 390, height: 800 } };
const browser = process.argv[2];
const checksByPage = {
  'page.html': { ...graph, ...search, ...selection, ...source, ...address },
  ...CHECKS_BY_PAGE,
};

await withBrowser(async (open) => {
  let page;
  for (const [file, checks] of Object.entries(checksByPage)) {
    if (page) await load(page, file);
    page ??= await open(file);
    const driver = new Driver(page);
    for (const [screen, size] of Object.entries(SCREENS)) {
      await page.setViewportSize(size);
      for (const [name, check] of Object.entries(checks)) {
        console.log(`${browser}, ${screen}: ${name}`);
        await driver.visit({});
        await check(driver);
        assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), 'it scrolls sideways');
        const folder = process.env.SCREENSHOTS;
        if (folder) await page.screenshot({ path: `${folder}/${browser}-${screen}-${name}.png` });
      }
    }
  }
}, browser);

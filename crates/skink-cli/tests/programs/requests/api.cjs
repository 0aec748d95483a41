// Uses the JavaScript API. `before`, `between` and `after` run while a plain process is not sampled.
const assert = require('node:assert');
const { pbkdf2 } = require('node:crypto');
const { mark, save, start, stop, withTags } = require('skink-profiler');

const used = () => process.cpuUsage().user / 1000;
function spin(ms) { for (const end = used() + ms; used() < end; ) for (let i = 0; i < 1e5; i++); }
function before() { spin(30); }
function between() { spin(30); }
function first() { spin(100); }
function forAda() { spin(60); }
function forBob() { spin(60); }
function untagged() { spin(60); }

async function later(work) {
  await new Promise((done) => setTimeout(done, 1));
  work();
}

(async () => {
  assert.equal(withTags({ tenant: 'early' }, () => 7), 7);
  mark('early');
  before();
  start({ rate: 2000 });
  assert.throws(() => start(), /started already/);
  first();
  stop();
  between();
  save('first.json.gz');
  assert.throws(() => save('missing/folder.json.gz'), /cannot write .*missing.folder/);
  assert.throws(() => start({ rate: 0 }), /rate must be/);
  // A second copy of the package goes on with the same recorder.
  delete require.cache[require.resolve('skink-profiler')];
  const { profile } = require('skink-profiler');
  const result = await profile(async () => {
    mark('begun', 'by the test');
    await Promise.all([
      withTags({ tenant: 'ada', plan: 2 }, () => withTags({ job: 'inner' }, () => later(forAda))),
      withTags({ tenant: 'bob' }, () => later(forBob).then(() => new Promise((done) => pbkdf2('a', 'b', 1e5, 32, 'sha512', done)))),
      later(untagged),
    ]);
    return 'done';
  }, { rate: 2000, output: 'second.json.gz' });
  assert.equal(result, 'done');
  await assert.rejects(profile(async () => assert.fail('its own'), { rate: 2000, output: 'failed.json.gz' }), /its own/);
  console.log(require('node:fs').readFileSync('/proc/self/maps', 'utf8').match(/memfd:(skink-\w+)/)[1]);
})();

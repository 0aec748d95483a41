// Each case works after an `await`, and is awaited in another way. All run at once.
const { setImmediate: nextTurn } = require('node:timers/promises');

function spin(rounds) {
  let kept = [];
  for (let i = 0; i < rounds; i++) kept = [i, kept.length];
  return kept;
}

async function shared(rounds) {
  await nextTurn();
  return spin(rounds);
}

const UNIT = 200_000;
const cases = [
  async function heavy() {
    await shared(3 * UNIT); // <- heavy
  },
  async function light() {
    await shared(UNIT);
  },
  async function throughAll() {
    await Promise.all([nextTurn(), inAll()]);
  },
  async function throughAny() {
    await Promise.any([inAny()]);
  },
  async function throughRace() {
    await Promise.race([inRace()]);
  },
  async function throughSettled() {
    await Promise.allSettled([inSettled()]);
  },
  async function throughReturn() {
    await (async () => inReturn())();
  },
  async function throughThen() {
    await nextTurn().then(function inThen() { return spin(UNIT).length; }).then(String).finally(() => {});
  },
  async function throughGenerator() {
    for await (const _ of inGenerator());
  },
  async function afterRejection() {
    await inCatch();
  },
  async function oneOfTwo() {
    const promise = awaitedTwice();
    await Promise.all([promise, promise]);
  },
];
async function inAll() { await nextTurn(); return spin(UNIT); }
async function inAny() { await nextTurn(); return spin(UNIT); }
async function inRace() { await nextTurn(); return spin(UNIT); }
async function inSettled() { await nextTurn(); return spin(UNIT); }
async function inReturn() { await nextTurn(); return spin(UNIT); }
async function* inGenerator() { await nextTurn(); yield spin(UNIT); }
async function inCatch() { try { await nextTurn().then(() => Promise.reject()); } catch { return spin(UNIT); } }
async function awaitedTwice() { await nextTurn(); return spin(UNIT); }

async function repeat(work) {
  for (const end = Number(process.argv[2]) * 1000; process.cpuUsage().user < end; ) await work();
}
cases.forEach(repeat);

// Starts a worker with each kind of options, and each of those starts two more. All of them print what they can see.
const { once } = require('node:events');
const { writeSync } = require('node:fs');
const { Worker, SHARE_ENV, workerData } = require('node:worker_threads');

function show(name) {
  const variables = Object.keys(process.env).filter((key) => /^(NODE_OPTIONS|MARK|SKINK_HOOKS)/.test(key)).sort();
  const seen = [globalThis.preloads, process.execArgv, variables.map((key) => process.env[key])];
  writeSync(1, `${name} ${JSON.stringify(seen)}\n`);
}

const nested = { none: {}, env: { env: {} } };
const kinds = {
  ...nested,
  same: { env: process.env },
  copy: { env: { ...process.env, MARK: 'copy' } },
  own: { env: { NODE_OPTIONS: '-r ./own.js' } },
  empty: { env: { NODE_OPTIONS: '' } },
  arguments: { execArgv: ['-r', './argument.js'] },
  both: { env: { NODE_OPTIONS: '-r ./own.js' }, execArgv: ['-r', './argument.js'] },
  bare: { env: {}, execArgv: [] },
  shared: { env: SHARE_ENV },
  sharedArguments: { env: SHARE_ENV, execArgv: [] },
};

async function main(name = 'main') {
  show(name);
  if (name.includes('/')) return;
  for (const [kind, options] of Object.entries(workerData ? nested : kinds)) {
    await once(new Worker(__filename, { ...options, workerData: workerData ? `${name}/${kind}` : kind }), 'exit');
  }
  if (!workerData) show('end');
}
main(workerData ?? undefined);

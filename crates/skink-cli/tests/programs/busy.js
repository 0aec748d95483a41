// Works for a while, says so with its pid, and then does as its argument says.
function beforeTheEnd() {
  for (const end = process.cpuUsage().user + 300e3; process.cpuUsage().user < end; ) {
    for (let i = 0; i < 1e5; i++) Math.sqrt(i);
  }
}
function shuttingDown() {
  beforeTheEnd();
}

const received = [];
if (process.argv[2] === 'graceful') {
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2']) {
    process.on(signal, () => {
      if (received.push(signal) > 1) return;
      shuttingDown();
      setTimeout(() => {
        console.log(`got ${received}`);
        process.exit(7);
      }, 100);
    });
  }
}
beforeTheEnd();
if (process.argv[2] !== 'exit') {
  console.log(`ready ${process.pid}`);
  // Goes on when a line comes, and ends by itself if the test has died.
  process.stdin.once('data', () => {
    beforeTheEnd();
    const child = require('node:child_process').spawnSync('sh', ['-c', 'echo child ran 2>&1']);
    console.log(`${child.stdout}${child.stderr}`.trim());
    process.exit(0);
  });
  setTimeout(() => process.exit(99), 60e3);
}

// A few calls that take almost no time, and then one that takes long.
function leaf() {}

function once() {
  leaf();
  leaf();
  leaf();
}

function spin() {
  // Both bounds must be passed: the first gives a trace a long call, and the second gives a sampler CPU time.
  const [end, usage] = [performance.now() + 100, process.cpuUsage()];
  let sum = 0;
  while (performance.now() < end || process.cpuUsage(usage).user < 50_000) {
    for (let step = 0; step < 100_000; step++) sum += step;
  }
  return sum;
}

once();
spin();

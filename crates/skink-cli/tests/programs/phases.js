// For each line of input, works for a while in a function of that name, and answers when it is done.
function hot(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function work(ms) {
  const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
  for (const end = used() + ms; used() < end; ) for (let round = 0; round < 100; round++) globalThis.sum = hot(10000);
}

work(200);
console.log("ready", process.pid);
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [name, ms] = line.split(" ");
  if (name === "exit") process.exit(7);
  new Function("work", `(function ${name}() { work(${ms}) })()`)(work);
  console.log("done");
});

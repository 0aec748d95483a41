// For each line of input, works for a while in a function of that name, and answers when it is done. With `--usage`
// it writes at its exit `cpu.json`, with the CPU time that it had used by each moment, both in milliseconds.
function hot(n) {
  let sum = 0;
  for (let i = 0; i < n; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

const usage = [];

function work(ms) {
  const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
  for (const end = used() + ms; used() < end; usage.push([Date.now(), used()])) {
    for (let round = 0; round < 100; round++) globalThis.sum = hot(10000);
  }
}

if (process.argv[2] === "--usage") process.on("exit", () => require("fs").writeFileSync("cpu.json", JSON.stringify(usage)));
work(200);
console.log("ready", process.pid);
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const [name, ms] = line.split(" ");
  if (name === "exit") process.exit(7);
  new Function("work", `(function ${name}() { work(${ms}) })()`)(work);
  console.log("done");
});

// Spins below 8 functions. With `awaiting`, those await it. Otherwise the same code runs in a task that nothing awaits.
let sum = 0;
async function spin() {
  await 0;
  for (let i = 0; i < 5e8; i++) sum = (sum + i) | 0;
}
async function caller(depth) {
  await (depth > 1 ? caller(depth - 1) : spin());
}
if (process.argv[2] === 'awaiting') caller(8);
else spin();

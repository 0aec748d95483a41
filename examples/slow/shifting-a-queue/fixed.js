// Moves an index, and leaves the jobs where they are.
function drain(jobs) {
  let done = 0;
  for (let next = 0; next < jobs.length; next++) done += jobs[next];
  return done;
}

console.log(drain(Array.from({ length: 55000 }, (_, i) => i % 10)));

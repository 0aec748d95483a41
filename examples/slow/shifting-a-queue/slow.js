// Takes each job off the front of a long array.
function drain(jobs) {
  let done = 0;
  while (jobs.length > 0) {
    done += jobs.shift(); // <- here
  }
  return done;
}

console.log(drain(Array.from({ length: 55000 }, (_, i) => i % 10)));

// Finds the distinct visitors by searching an array for each one.
function distinct(visits) {
  const seen = [];
  for (const visitor of visits) {
    if (!seen.includes(visitor)) seen.push(visitor); // <- here
  }
  return seen.length;
}

const visits = Array.from({ length: 7000 }, (_, i) => `visitor-${10000 + ((i * 7919) % 4001)}`);
console.log(distinct(visits));

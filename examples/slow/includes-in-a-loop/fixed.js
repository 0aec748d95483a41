// Keeps the visitors in a Set.
function distinct(visits) {
  const seen = new Set();
  for (const visitor of visits) seen.add(visitor);
  return seen.size;
}

const visits = Array.from({ length: 7000 }, (_, i) => `visitor-${10000 + ((i * 7919) % 4001)}`);
console.log(distinct(visits));

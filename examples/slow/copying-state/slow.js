// Each tick makes every particle anew, and each lives just long enough to be copied by the collector.
const particles = Array.from({ length: 200000 }, (_, i) => ({ x: i, y: 0, speed: i % 7 }));

function tick() {
  particles.forEach(({ x, y, speed }, i) => (particles[i] = { x: x + speed, y: y + 1, speed })); // <- here
}

for (let frame = 0; frame < 100; frame++) tick();
console.log(particles[5].x);

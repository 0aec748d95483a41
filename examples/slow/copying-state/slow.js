// Each tick makes every particle anew, and each lives just long enough to be copied by the collector.
const particles = Array.from({ length: 100000 }, (_, i) => ({ at: { x: i, y: 0 }, speed: i % 7 }));

function tick() {
  let i = 0;
  for (const { at, speed } of particles) particles[i++] = { at: { x: at.x + speed, y: at.y + 1 }, speed }; // <- here
}

for (let frame = 0; frame < 150; frame++) tick();
console.log(particles[5].at.x);

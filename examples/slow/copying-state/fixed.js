// Particles are updated in place.
const particles = Array.from({ length: 100000 }, (_, i) => ({ at: { x: i, y: 0 }, speed: i % 7 }));

function tick() {
  for (const { at, speed } of particles) {
    at.x += speed;
    at.y += 1;
  }
}

for (let frame = 0; frame < 150; frame++) tick();
console.log(particles[5].at.x);

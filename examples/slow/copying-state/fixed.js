// Particles are updated in place.
const particles = Array.from({ length: 100000 }, (_, i) => ({ at: { x: i, y: 0 }, speed: i % 7 }));

function tick() {
  for (let i = 0; i < particles.length; i++) {
    const { at, speed } = particles[i];
    at.x += speed;
    at.y += 1;
  }
}

for (let frame = 0; frame < 150; frame++) tick();
console.log(particles[5].at.x);

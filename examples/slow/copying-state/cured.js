// Particles are updated in place.
const particles = Array.from({ length: 200000 }, (_, i) => ({ x: i, y: 0, speed: i % 7 }));

function tick() {
  for (let i = 0; i < particles.length; i++) {
    particles[i].x += particles[i].speed;
    particles[i].y += 1;
  }
}

for (let frame = 0; frame < 100; frame++) tick();
console.log(particles[5].x);

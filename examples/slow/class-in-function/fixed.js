// The class is declared once.
class Point {
  constructor(x) {
    this.x = x;
  }
}

function makeLayer(depth) {
  return Array.from({ length: 100 }, (_, i) => new Point(i * depth));
}

function width(points) {
  let widest = 0;
  for (let i = 0; i < points.length; i++) widest = Math.max(widest, points[i].x);
  return widest;
}

const layers = Array.from({ length: 20 }, (_, depth) => makeLayer(depth));
let total = 0;
for (let frame = 0; frame < 25000; frame++) for (const layer of layers) total += width(layer) % 7;
console.log(total);

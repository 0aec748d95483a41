// Joins the chunks once.
function receive(chunks) {
  return Buffer.concat(chunks);
}

console.log(receive(Array.from({ length: 1100 }, (_, i) => Buffer.alloc(1024, i))).length);

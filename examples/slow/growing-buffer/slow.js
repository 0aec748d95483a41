// Joins each chunk to all that came before.
function receive(chunks) {
  let body = Buffer.alloc(0);
  for (const chunk of chunks) {
    body = Buffer.concat([body, chunk]); // <- here
  }
  return body;
}

console.log(receive(Array.from({ length: 1100 }, (_, i) => Buffer.alloc(1024, i))).length);

// The rare cases have a function of their own.
function codePointAt(bytes, at) {
  const byte = bytes[at];
  return byte < 0x80 ? byte : longCodePointAt(bytes, at, byte);
}

function longCodePointAt(bytes, at, byte) {
  if (byte === 0xc0) throw new RangeError(`overlong sequence at ${at}, after ${bytes[at - 1]} and ${bytes[at - 2]}`);
  if (byte === 0xc1) throw new RangeError(`overlong sequence at ${at}, before ${bytes[at + 1]} and ${bytes[at + 2]}`);
  if (byte < 0xc0) throw new RangeError(`stray byte ${byte.toString(16)} at ${at} of ${bytes.length}`);
  if (at + 3 >= bytes.length) throw new RangeError(`cut at ${at}, with ${bytes.length - at} bytes left of ${bytes.length}`);
  if ((bytes[at + 1] & 0xc0) !== 0x80) throw new RangeError(`bad byte ${bytes[at + 1].toString(16)} at ${at + 1}`);
  if (byte < 0xe0) return ((byte & 0x1f) << 6) | (bytes[at + 1] & 0x3f);
  if ((bytes[at + 2] & 0xc0) !== 0x80) throw new RangeError(`bad byte ${bytes[at + 2].toString(16)} at ${at + 2}`);
  if (byte < 0xf0) return ((byte & 0x0f) << 12) | ((bytes[at + 1] & 0x3f) << 6) | (bytes[at + 2] & 0x3f);
  if ((bytes[at + 3] & 0xc0) !== 0x80) throw new RangeError(`bad byte ${bytes[at + 3].toString(16)} at ${at + 3}`);
  return ((byte & 7) << 18) | ((bytes[at + 1] & 0x3f) << 12) | ((bytes[at + 2] & 0x3f) << 6) | (bytes[at + 3] & 0x3f);
}

function checksum(bytes) {
  let sum = 0;
  for (let at = 0; at < bytes.length; at++) sum ^= codePointAt(bytes, at);
  return sum;
}

const bytes = Uint8Array.from({ length: 10001 }, (_, i) => i % 127);
let total = 0;
for (let round = 0; round < 15000; round++) total += checksum(bytes);
console.log(total);

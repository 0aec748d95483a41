// Numbers as text. `src/amount.rs` formats weights in the same way for terminals and SVG.

/** @typedef {'microseconds' | 'bytes' | 'count'} Unit */

const SIZE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];

/** Formats a weight by its unit. @param {number} weight @param {Unit} unit */
export function amount(weight, unit) {
  return { microseconds: duration, bytes: size, count: grouped }[unit](weight);
}

/** @param {number} bytes */
function size(bytes) {
  let [value, power] = [bytes, 0];
  for (; value >= 999.5; power++) value /= 1024;
  return `${value.toFixed(power > 0 && value < 9.95 ? 1 : 0)} ${SIZE_UNITS[power]}`;
}

/** @param {number} us */
export function duration(us) {
  const ms = us / 1000;
  if (us > 0 && us < 99.5) return `${us.toFixed(us < 1 ? 2 : 0)} µs`;
  if (ms < 9.95) return `${ms.toFixed(1)} ms`;
  if (ms < 999.5) return `${ms.toFixed(0)} ms`;
  return `${(ms / 1000).toFixed(ms < 99_995 ? 2 : 0)} s`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @param {number} number */
export function grouped(number) {
  return number.toLocaleString('en');
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

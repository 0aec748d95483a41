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

/** @param {number} part @param {number} whole */
export function timeAndShare(part, whole) {
  return `${duration(part)} (${percent(part, whole)})`;
}

/** @param {number} number */
export function grouped(number) {
  return number.toLocaleString('en');
}

/** @param {number} count @param {string} noun */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? '' : 's'}`;
}

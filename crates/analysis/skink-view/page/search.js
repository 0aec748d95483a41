// Finds functions by name or place, and ranks them.

/** @import { Profile } from './profile.js' */
/** @import { Weights } from './weights.js' */
/**
 * @typedef {object} Found
 * @property {boolean[]} matches Whether each function matches. A package does if one of its functions does.
 * @property {number[]} functions The matches in the selection, the best first.
 * @property {number} weight The weight under them, counted once.
 * @property {number} unseen How many other matches there are, outside the selection or in hidden frames.
 */

/** Returns whether each function's name or place has the text, or `null` if the text is empty. @param {Profile} profile @param {string} text */
export function matching(profile, text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return null;
  return profile.functions.map(({ name, place }) => `${name} ${place}`.toLowerCase().includes(wanted));
}

/** `weights` must not be grouped by package. @param {Weights} weights @param {string} text @returns {?Found} */
export function search(weights, text) {
  const { profile } = weights.tree;
  const matches = matching(profile, text);
  if (!matches) return null;
  const { total, isPresent } = weights.byFunction();
  const ranks = new Map();
  matches.forEach((isMatch, func) => {
    if (isMatch && isPresent[func]) ranks.set(func, closeness(profile.functions[func].name, text.trim()));
  });
  const functions = [...ranks.keys()].toSorted(
    (one, other) => ranks.get(one) - ranks.get(other) || total[other] - total[one],
  );
  // The last frame is the folded module loader's, and in no recorded stack.
  const unseen = new Set(profile.frames.func.slice(0, -1).filter((func) => matches[func] && !isPresent[func])).size;
  const weight = weights.under(matches);
  for (const func of functions) matches[profile.groupOf(func)] = true;
  return { matches, functions, weight, unseen };
}

/** Returns 0 for an exact match, and more for a looser one. @param {string} name @param {string} text */
function closeness(name, text) {
  const [lower, wanted] = [name.toLowerCase(), text.toLowerCase()];
  const isMethod = ['.', '::', ' '].some((separator) => lower.endsWith(separator + wanted));
  return [name === text, lower === wanted, isMethod, lower.startsWith(wanted), lower.includes(wanted), true].indexOf(
    true,
  );
}

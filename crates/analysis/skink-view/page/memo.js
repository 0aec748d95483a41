// The page is drawn anew from its state after every change. This skips the steps whose inputs are the same.

/**
 * Returns a function that repeats its last result for as long as its arguments stay identical.
 * @template {unknown[]} Inputs @template Result
 * @param {(...inputs: Inputs) => Result} compute @returns {(...inputs: Inputs) => Result}
 */
export function memo(compute) {
  /** @type {?{ inputs: Inputs, result: Result }} */
  let last = null;
  return (...inputs) => {
    if (!last?.inputs.every((input, index) => input === inputs[index])) last = { inputs, result: compute(...inputs) };
    return last.result;
  };
}

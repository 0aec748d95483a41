// One function's weight, by line and by tier. A recursion counts once.

import { NONE } from './profile.js';
import { Tally } from './weights.js';

/** @import { Weights } from './weights.js' */

/**
 * Its self weight includes the native code that it calls and its waits, as in `skink explain`, and any frames that are
 * folded into it. `ownCode`, `helpers` (by paint) and `folded` divide that weight. Line 0 means an unknown line.
 * @param {Weights} weights @param {number} func
 */
export function functionTimes({ tree, stackSelf, stackTotal }, func) {
  const { frames, functions } = tree.profile;
  const { parents: stackParents, frames: stackFrames, isMerged } = tree.stacks;
  const [selfByLine, totalByLine, paints, helpers] = [new Tally(), new Tally(), new Tally(), new Tally()];
  const times = { self: 0, total: 0, inlined: 0, ownCode: 0, folded: 0, selfByLine, totalByLine, paints, helpers };
  const isHelper = functions.map(
    ({ kind, name }) =>
      (kind === 'note' && name.startsWith('[waiting: ')) || (kind === 'native' && functions[func].kind !== 'native'),
  );
  /** For each stack, its nearest call of the function, and whether that has called only native code since. */
  const [nearest, isSelf] = [new Int32Array(stackParents.length), new Uint8Array(stackParents.length)];
  const callerOf = (/** @type {number} */ stack) =>
    stackParents[stack] === NONE ? NONE : nearest[stackParents[stack]];
  const lineOf = (/** @type {number} */ stack) => frames.line[stackFrames[stack]];

  for (let stack = 0; stack < stackParents.length; stack++) {
    const [frame, time] = [stackFrames[stack], stackTotal[stack]];
    if (time === 0) continue;
    let outer = callerOf(stack);
    const isCall = frames.func[frame] === func && !tree.isHidden[stack] && !isMerged[stack];
    nearest[stack] = isCall ? stack : outer;
    const continues = outer !== NONE && (isHelper[frames.func[frame]] || isMerged[stack] === 1);
    isSelf[stack] = Number(isCall || (continues && isSelf[stackParents[stack]] === 1));
    if (isSelf[stack]) {
      times.self += stackSelf[stack];
      selfByLine.add(lineOf(nearest[stack]), stackSelf[stack]);
      if (isCall) times.ownCode += stackSelf[stack];
      else if (isMerged[stack]) times.folded += stackSelf[stack];
      else helpers.add(frames.paint[frame], stackSelf[stack]);
    }
    if (!isCall) continue;
    if (outer === NONE) {
      times.total += time;
      times.inlined += frames.inlined[frame] * time;
      paints.add(frames.paint[frame], time);
    }
    while (outer !== NONE && lineOf(outer) !== lineOf(stack)) outer = callerOf(outer);
    if (outer === NONE) totalByLine.add(lineOf(stack), time);
  }
  return times;
}

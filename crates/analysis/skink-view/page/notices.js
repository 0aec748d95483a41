// What the user must know to read the selection rightly.

import { ROOT } from './call-tree.js';
import { duration } from './format.js';

/** @import { CallCounts } from './call-counts.js' */
/** @import { Selection } from './selection.js' */

/** Returns a sentence or two for each such thing. @param {Selection} selection @param {?CallCounts} calls */
export function noticesOf({ threads, range, rangeFault, tag, ungrouped }, calls) {
  const logEnd = threads.reduce((earliest, thread) => Math.min(earliest, thread.logEnd), Infinity);
  const isBeyondLog = !!range && range.end > logEnd;
  const isEmpty = ungrouped.children(ROOT).length === 0;
  const notices = [
    rangeFault && `${rangeFault} It is ignored.`,
    isBeyondLog &&
      `The call log was full after ${duration(logEnd)}, so this range lacks the calls from then on. Trace with a higher --log-limit.`,
    calls?.isTimed === false &&
      (range || tag) &&
      'Calls are left out: --counts does not know when they happened, or with which tags.',
    threads.length === 0 && 'No thread is selected.',
    threads.length > 0 && isEmpty && !isBeyondLog && 'Nothing was recorded in this selection.',
  ];
  return notices.filter((notice) => typeof notice === 'string');
}

// One row of the timeline: the curves of a process's memory, or of one thread's heap, on one scale from zero.

import { blankCanvas, element, swatch, themeColor, withTooltip } from './dom.js';
import { amount, duration } from './format.js';
import { firstSampleFrom } from './profile.js';

/** @import { Curve, MemoryRow, Range } from './profile.js' */

const HEIGHT = 48;
const MARGIN = 2;

export class MemoryTrack {
  canvas = element('canvas', { class: 'memory' });
  #view = { start: 0, end: 1 };

  /** @param {MemoryRow} row */
  constructor(row) {
    this.row = row;
    const title = element('span', { title: row.process }, `Memory ${row.tid}`);
    const peak = element(
      'span',
      { class: 'faint', title: 'The peak of the whole profile, whatever is selected' },
      `peak ${amount(row.peak, 'bytes')}`,
    );
    this.label = element('div', { class: 'memory' }, title, peak);
    withTooltip(this.canvas, ({ offsetX }) => this.#describe(offsetX));
  }

  /** @param {Range} view @param {number} width */
  draw(view, width) {
    this.#view = view;
    const context = blankCanvas(this.canvas, width, HEIGHT);
    const xOf = (/** @type {number} */ time) =>
      Math.min(width + MARGIN, Math.max(-MARGIN, ((time - view.start) / (view.end - view.start)) * width));
    for (const { color, times, bytes } of this.row.curves) {
      context.beginPath();
      times.forEach((time, point) => {
        const y = HEIGHT - 1 - ((HEIGHT - 1 - MARGIN) * bytes[point]) / Math.max(1, this.row.peak);
        context.lineTo(xOf(time), y);
        context.lineTo(xOf(times[point + 1] ?? this.row.end), y);
      });
      context.strokeStyle = context.fillStyle = themeColor(color);
      context.globalAlpha = 1;
      context.stroke();
      context.lineTo(xOf(this.row.end), HEIGHT);
      context.lineTo(xOf(times[0]), HEIGHT);
      context.globalAlpha = 0.12;
      context.fill();
    }
  }

  /** @param {number} x */
  #describe(x) {
    const time = this.#view.start + (x * (this.#view.end - this.#view.start)) / this.canvas.clientWidth;
    const lines = this.row.curves.map((curve) => {
      const bytes = time <= this.row.end ? valueAt(curve, time) : undefined;
      return (
        bytes !== undefined &&
        element('div', {}, swatch(themeColor(curve.color)), `${curve.name}: ${amount(bytes, 'bytes')}`)
      );
    });
    return [element('b', {}, duration(time)), ...lines];
  }
}

/** Returns `undefined` before the first point. @param {Curve} curve @param {number} time @returns {number | undefined} */
function valueAt(curve, time) {
  return curve.bytes[firstSampleFrom(curve, Math.floor(time) + 1) - 1];
}

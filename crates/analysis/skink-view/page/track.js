// One row of the timeline: markers above, and below them how busy its threads were, and with what.

import { blankCanvas, element, themeColor, withTooltip } from './dom.js';
import { duration } from './format.js';
import { firstSampleFrom } from './profile.js';

/** @import { Coloring } from './colors.js' */
/** @import { Marker, Profile, Range, Thread } from './profile.js' */

const MARKER_HEIGHT = 7;
const GRAPH_HEIGHT = 25;
/** A column is as wide as this many samples at least, since sampling noise would otherwise show as stripes. */
const LEAST_SAMPLES = 2;
const MOST_TOOLTIP_MARKERS = 6;

export class Track {
  canvas = element('canvas');
  #view = { start: 0, end: 1 };

  /** @param {Profile} profile @param {Thread[]} threads @param {string} key Its name in the address. */
  constructor(profile, threads, key) {
    this.key = key;
    this.logEnd = threads.reduce((earliest, thread) => Math.min(earliest, thread.logEnd), Infinity);
    this.profile = profile;
    this.threads = threads;
    this.markers = threads.flatMap((thread) => thread.markers);
    withTooltip(this.canvas, ({ offsetX }) => this.#describe(offsetX));
  }

  /** @param {Range} view @param {number} width @param {Coloring} coloring */
  draw(view, width, coloring) {
    this.#view = view;
    const context = blankCanvas(this.canvas, width, MARKER_HEIGHT + GRAPH_HEIGHT);
    const [span, { paints }, { interval }] = [view.end - view.start, coloring, this.profile];
    const count = Math.max(1, Math.floor(Math.min(width / 2, span / (LEAST_SAMPLES * interval))));
    const times = this.#columns(count, coloring);
    for (let column = 0; column < count; column++) {
      const own = times.subarray(column * paints.length, (column + 1) * paints.length);
      const full = Math.max(
        span / count,
        own.reduce((sum, time) => sum + time),
      );
      const [left, right] = [column, column + 1].map((edge) => Math.round((edge * width) / count));
      let top = MARKER_HEIGHT + GRAPH_HEIGHT;
      own.forEach((time, paint) => {
        const height = (GRAPH_HEIGHT * time) / full;
        context.fillStyle = paints[paint].color;
        if (time > 0) context.fillRect(left, (top -= height), right - left, height);
      });
    }
    if (this.logEnd < view.end) {
      const left = Math.max(0, ((this.logEnd - view.start) / span) * width);
      context.fillStyle = themeColor('raised');
      context.fillRect(left, 0, width - left, MARKER_HEIGHT + GRAPH_HEIGHT);
      context.fillStyle = themeColor('faint');
      context.font = '12px system-ui, sans-serif';
      context.fillText('The call log was full', left + 6, 20);
    }
    for (const kind of ['other', 'gc', 'deopt']) {
      context.fillStyle = themeColor(kind);
      context.beginPath();
      for (const marker of this.markers) {
        const [left, right] = [marker.start, marker.end].map((time) => ((time - view.start) / span) * width);
        if (marker.kind === kind && right >= 0 && left <= width) outline(context, marker, left, right);
      }
      context.fill();
    }
  }

  /** Returns each column's time in each paint. A sample is spread over the time that it stands for. @param {number} count @param {Coloring} coloring */
  #columns(count, { paints, ofStack }) {
    const { start, end } = this.#view;
    const [times, step] = [new Float64Array(count * paints.length), (end - start) / count];
    for (const thread of this.threads) {
      const last = firstSampleFrom(thread, Math.min(end, Math.floor(thread.logEnd)));
      for (let sample = firstSampleFrom(thread, start - thread.longest); sample < last; sample++) {
        const paint = ofStack(thread.stacks[sample]);
        const from = thread.times[sample] - start;
        const to = from + thread.weights[sample];
        for (let column = Math.max(0, Math.floor(from / step)); column < count && column * step < to; column++) {
          times[column * paints.length + paint] += Math.min(to, (column + 1) * step) - Math.max(from, column * step);
        }
      }
    }
    return times;
  }

  /** @param {number} x */
  #describe(x) {
    const perPixel = (this.#view.end - this.#view.start) / this.canvas.clientWidth;
    const [time, reach] = [this.#view.start + x * perPixel, 3 * perPixel];
    const near = this.markers.filter(({ start, end }) => start - reach <= time && time <= end + reach);
    const lines = near
      .slice(0, MOST_TOOLTIP_MARKERS)
      .map(({ text, start, end }) => (end > start ? `${text}, ${duration(end - start)}` : text));
    if (near.length > lines.length) lines.push(`and ${near.length - lines.length} more`);
    return [element('b', {}, duration(time)), ...lines.map((line) => element('div', {}, line))];
  }
}

/** A deopt is a triangle, so that it differs by more than colour. @param {CanvasRenderingContext2D} context @param {Marker} marker @param {number} left @param {number} right */
function outline(context, marker, left, right) {
  if (marker.kind !== 'deopt') return context.rect(left, 1, Math.max(1, right - left), MARKER_HEIGHT - 2);
  context.moveTo(left - 3, 0);
  context.lineTo(left + 3, 0);
  context.lineTo(left, MARKER_HEIGHT - 1);
}

// The threads and their memory over time. It chooses the threads and the range that the rest of the page shows.

import { button, checkbox, element, fill, onLookChanged } from './dom.js';
import { counted, duration } from './format.js';
import { MemoryTrack } from './memory-track.js';
import { Track } from './track.js';

/** @import { Profile, Range, Thread } from './profile.js' */

/** The threads after these share one row. */
const MOST_TRACKS = 48;
const LEAST_DRAG = 3;

export class Timeline {
  /** @type {?Range} */
  range = null;
  #ruler = element('div', { class: 'ruler' });
  #selection = element('div', { class: 'selection', hidden: true });
  #labels = element('div', { class: 'labels' });
  #canvases = element('div', { class: 'canvases' });
  #from = secondsInput('Range start, in seconds');
  #to = secondsInput('Range end, in seconds');
  #zoom = button('Zoom in', () => this.#look(this.range ?? this.#view));
  #reset = button('Reset', () => this.reset());
  controls = element('div', { class: 'range' }, this.#from, 'to', this.#to, 's', this.#zoom, this.#reset);
  #view;
  #whole;
  #onChange;
  #rows;

  /** @param {Profile} profile @param {(thread: Thread) => boolean} isChosenAtFirst @param {() => void} onChange */
  constructor(profile, isChosenAtFirst, onChange) {
    this.#view = this.#whole = { start: 0, end: profile.duration };
    this.#onChange = onChange;
    const threads = profile.threads.toSorted(
      (one, other) => Number(isChosenAtFirst(other)) - Number(isChosenAtFirst(one)) || other.total - one.total,
    );
    const groups = [...threads.slice(0, MOST_TRACKS).map((thread) => [thread]), threads.slice(MOST_TRACKS)];
    this.tracks = groups.filter((group) => group.length > 0).map((group) => new Track(profile, group));
    this.chosen = new Set(this.tracks.filter((track) => isChosenAtFirst(track.threads[0])));
    const memory = profile.memory.map((row) => new MemoryTrack(row));
    // A thread's row shows time, so a profile of bytes has only the rows of memory.
    this.#rows = interleaved(profile.hasTimeline ? this.tracks : [], memory);

    this.#fillLabels();
    this.#canvases.append(...this.#rows.map((row) => row.canvas), this.#selection);
    const rows = element('div', { class: 'tracks' }, this.#labels, this.#canvases);
    if (profile.memoryRowsLeftOut > 0) {
      const text = `Left out: the memory of ${profile.memoryRowsLeftOut} more, with lower peaks.`;
      rows.append(element('p', { class: 'faint' }, text));
    }
    this.root = element('section', { class: 'timeline', 'aria-label': 'Timeline' }, this.#ruler, rows);
    onLookChanged(this.#canvases, () => this.#look(this.#view));
    this.#canvases.addEventListener('pointerdown', (event) => this.#drag(event));
    for (const input of [this.#from, this.#to]) input.addEventListener('change', () => this.#onTyped());
    this.#mark(null);
  }

  get threads() {
    return [...this.chosen].flatMap((track) => track.threads);
  }

  reset() {
    if (!this.range && this.#view === this.#whole) return;
    this.#look(this.#whole);
    this.#choose(null);
  }

  /** Draws the threads after their weights have changed, and zooms in on a time or out of it. @param {?Range} view */
  refresh(view) {
    this.range = null;
    this.#fillLabels();
    this.#look(view ?? this.#whole);
    this.#onChange();
  }

  #fillLabels() {
    fill(
      this.#labels,
      this.#rows.map((row) => (row instanceof Track ? this.#label(row) : row.label)),
    );
  }

  /** @param {Track} track */
  #label(track) {
    const [{ name, tid, process }, count] = [track.threads[0], track.threads.length];
    const time = duration(track.threads.reduce((sum, { total }) => sum + total, 0));
    const text = count > 1 ? counted(count, 'other thread') : `${name || 'Samples'} ${tid || ''}`;
    const label = checkbox(
      element('span', { title: count > 1 ? '' : process }, text),
      this.chosen.has(track),
      (isChosen) => {
        if (isChosen) this.chosen.add(track);
        else this.chosen.delete(track);
        this.#look(this.#view);
        this.#onChange();
      },
    );
    label.append(element('span', { class: 'faint' }, time));
    return label;
  }

  /** @param {Range} view */
  #look(view) {
    this.#view = view;
    const width = this.#canvases.clientWidth;
    if (width === 0) return;
    for (const row of this.#rows) row.draw(view, width);
    for (const track of this.tracks) track.canvas.classList.toggle('unchosen', !this.chosen.has(track));
    const span = view.end - view.start;
    const least = (span * 90) / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = [1, 2, 5].map((factor) => factor * power).find((own) => own >= least) ?? 10 * power;
    const [unit, size] = view.end < 1e6 ? ['ms', 1e3] : ['s', 1e6];
    const ticks = [];
    for (let time = Math.ceil(view.start / step) * step; time < view.end - least / 2; time += step) {
      const left = ((time - view.start) / span) * width;
      ticks.push(element('span', { style: `left:${left}px` }, `${Number((time / size).toPrecision(12))} ${unit}`));
    }
    fill(this.#ruler, ticks);
    this.#mark(this.range);
  }

  /** @param {?Range} range */
  #mark(range) {
    const share = (/** @type {number} */ time) =>
      Math.min(1, Math.max(0, (time - this.#view.start) / (this.#view.end - this.#view.start)));
    const { start, end } = range ?? this.#whole;
    this.#selection.hidden = !range;
    this.#selection.style.inset = `0 ${100 - 100 * share(end)}% 0 ${100 * share(start)}%`;
    const grain = end - start > 1e5 ? 1000 : 1;
    this.#from.valueAsNumber = Math.floor(start / grain) / (1e6 / grain);
    this.#to.valueAsNumber = Math.ceil(end / grain) / (1e6 / grain);
    this.#zoom.disabled = !range;
    this.#reset.disabled = !range && this.#view === this.#whole;
  }

  /** @param {?Range} range */
  #choose(range) {
    this.range = range;
    this.#mark(range);
    this.#onChange();
  }

  #onTyped() {
    const [start, end] = [this.#from, this.#to].map((input) => input.valueAsNumber * 1e6);
    if (start < end) this.#choose({ start, end });
  }

  /** @param {PointerEvent} press */
  #drag(press) {
    if (press.button !== 0) return;
    const { left, width } = this.#canvases.getBoundingClientRect();
    const { start, end } = this.#view;
    const timeAt = (/** @type {number} */ x) => start + (end - start) * Math.min(1, Math.max(0, (x - left) / width));
    const rangeTo = (/** @type {PointerEvent} */ { clientX }) => {
      const ends = [timeAt(press.clientX), timeAt(clientX)];
      return Math.abs(clientX - press.clientX) < LEAST_DRAG
        ? null
        : { start: Math.min(...ends), end: Math.max(...ends) };
    };
    const dragging = new AbortController();
    const { signal } = dragging;
    addEventListener('pointermove', (event) => this.#mark(rangeTo(event)), { signal });
    addEventListener('pointerup', (event) => this.#choose(rangeTo(event)), { signal });
    for (const last of ['pointerup', 'pointercancel']) addEventListener(last, () => dragging.abort(), { signal });
  }
}

/** Puts each row of memory below its thread's row, or else at the end. @param {Track[]} tracks @param {MemoryTrack[]} memory */
function interleaved(tracks, memory) {
  const below = (/** @type {Track} */ track) => memory.filter(({ row }) => row.tid === track.threads[0].tid);
  return [...new Set([...tracks.flatMap((track) => [track, ...below(track)]), ...memory])];
}

/** @param {string} label */
function secondsInput(label) {
  return element('input', { type: 'number', min: 0, step: 'any', 'aria-label': label });
}

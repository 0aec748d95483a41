// The threads and their memory over time. It chooses the threads and the range that the rest of the page shows.

import { microseconds } from './address.js';
import { button, element, fill, onLookChanged } from './dom.js';
import { counted, duration } from './format.js';
import { memo } from './memo.js';
import { MemoryTrack } from './memory-track.js';
import { Track } from './track.js';
import { threadWeight } from './weights.js';

/** @import { State } from './address.js' */
/** @import { Coloring } from './colors.js' */
/** @import { Profile, Range, Tag, Thread } from './profile.js' */
/** @import { Selection } from './selection.js' */

/** The threads after these share one row. */
const MOST_TRACKS = 48;
const LEAST_DRAG = 3;
/** The key that stands for all tracks. */
const ALL = 'all';

export class Timeline {
  #ruler = element('div', { class: 'ruler' });
  #selection = element('div', { class: 'selection', hidden: true });
  #canvases = element('div', { class: 'canvases' });
  #count = element('span', { class: 'faint' });
  #all = button('All', () => this.#onChange({ threads: this.#firstThread ? [ALL] : null }));
  #from = secondsInput('Range start, in seconds');
  #to = secondsInput('Range end, in seconds');
  #zoom = button('Zoom in', () => this.#onChange({ view: this.#range }));
  #reset = button('Reset', () => this.#onChange({ range: null, view: null }));
  controls = element('div', { class: 'range' }, this.#from, 'to', this.#to, 's', this.#zoom, this.#reset);
  /** @type {?Range} */
  #range = null;
  /** @type {?Coloring} */
  #coloring = null;
  /** It is 0 until the page has been laid out, so that the tracks are not drawn twice at the start. */
  #width = 0;
  #view;
  #whole;
  #profile;
  #firstThread;
  #onChange;
  #tracks;
  #rows;
  #labels;

  /** @param {Profile} profile @param {?Thread} firstThread The only one that is chosen at first, if not all are. @param {(changes: Partial<State>, gesture?: ?string) => void} onChange */
  constructor(profile, firstThread, onChange) {
    this.#view = this.#whole = { start: 0, end: profile.duration };
    this.#profile = profile;
    this.#firstThread = firstThread;
    this.#onChange = onChange;
    this.#tracks = tracksOf(profile, firstThread);
    this.#labels = new Map(this.#tracks.map((track) => [track, this.#label(track)]));
    const memory = profile.memory.map((row) => new MemoryTrack(row));
    // A thread's row shows time, so a profile of bytes has only the rows of memory.
    this.#rows = interleaved(profile.hasTimeline ? this.#tracks : [], memory);

    const labels = this.#rows.map((row) => (row instanceof Track ? (this.#labels.get(row)?.root ?? null) : row.label));
    this.#canvases.append(...this.#rows.map((row) => row.canvas), this.#selection);
    const rows = element('div', { class: 'tracks' }, element('div', { class: 'labels' }, ...labels), this.#canvases);
    if (profile.memoryRowsLeftOut > 0) {
      const text = `Left out: the memory of ${profile.memoryRowsLeftOut} more, with lower peaks.`;
      rows.append(element('p', { class: 'faint' }, text));
    }
    this.#all.ariaLabel = 'All threads';
    const corner = profile.hasTimeline && element('div', { class: 'corner' }, this.#count, this.#all);
    this.root = element('section', { class: 'timeline', 'aria-label': 'Timeline' }, corner, this.#ruler, rows);
    onLookChanged(this.#canvases, () => {
      this.#width = this.#canvases.clientWidth;
      this.#look(this.#view);
    });
    this.#canvases.addEventListener('pointerdown', (event) => this.#drag(event));
    for (const input of [this.#from, this.#to]) input.addEventListener('change', () => this.#onTyped(input));
  }

  /** Returns the threads of the tracks with these keys, or with `null` those that are chosen at first. */
  threadsOf = memo((/** @type {?string[]} */ keys) => {
    if (!keys && this.#firstThread) return [this.#firstThread];
    const tracks = this.#tracks.filter(({ key }) => !keys || keys.includes(ALL) || keys.includes(key));
    return tracks.flatMap((track) => track.threads);
  });

  /** @param {State} state @param {Selection} selection @param {?Range} view */
  show(state, { threads, range, rangeFault, tag, coloring }, view) {
    this.#range = range;
    this.#showLabels(threads, range, tag);
    this.#showTracks(view ?? this.#whole, coloring, tag);
    this.#showRange(state.range, range);
    for (const input of [this.#from, this.#to]) input.ariaInvalid = String(!!rangeFault);
    this.#zoom.disabled = !range;
    this.#reset.disabled = !state.range && !state.view;
  }

  #showLabels = memo((/** @type {Thread[]} */ threads, /** @type {?Range} */ range, /** @type {?Tag} */ _tag) => {
    const [chosen, all] = [new Set(threads), this.#profile.threads.length];
    for (const [track, { box, time }] of this.#labels) {
      box.checked = chosen.has(track.threads[0]);
      track.canvas.classList.toggle('unchosen', !box.checked);
      time.textContent = duration(track.threads.reduce((sum, own) => sum + threadWeight(this.#profile, own, range), 0));
    }
    this.#count.textContent = `${chosen.size < all ? `${chosen.size} of ` : ''}${counted(all, 'thread')}`;
    this.#all.disabled = chosen.size === all;
  });

  #showTracks = memo((/** @type {Range} */ view, /** @type {Coloring} */ coloring, /** @type {?Tag} */ _tag) => {
    this.#coloring = coloring;
    this.#look(view);
  });

  /** A wrong range stays in the fields, so that the user can correct it. */
  #showRange = memo((/** @type {?Range} */ given, /** @type {?Range} */ range) => {
    this.#shade(range);
    this.#fillFields(given);
  });

  /** @param {Track} track */
  #label(track) {
    const [{ name, tid, process, processName }, count] = [track.threads[0], track.threads.length];
    const thread = `${name || 'Samples'} ${tid || ''}`.trim();
    const lines = count > 1 ? [counted(count, 'other thread')] : [processName, thread].filter(Boolean);
    const box = element('input', { type: 'checkbox', 'aria-label': lines.join(', ') });
    box.addEventListener('change', () => {
      const chosen = this.#tracks.filter((own) => this.#labels.get(own)?.box.checked);
      this.#onChange({ threads: chosen.map(({ key }) => key) });
    });
    const only = button('Only', () => this.#onChange({ threads: [track.key] }), 'link');
    only.ariaLabel = `Only ${lines.join(', ')}`;
    const names = element(
      'span',
      { class: 'names', title: count > 1 ? '' : process },
      ...lines.map((line) => element('span', {}, line)),
    );
    const time = element('span', { class: 'faint' });
    const root = element(
      'div',
      { class: 'thread' },
      element('label', {}, box, names),
      element('span', { class: 'side' }, time, only),
    );
    return { root, box, time };
  }

  /** @param {Range} view */
  #look(view) {
    this.#view = view;
    const width = this.#width;
    if (width === 0 || !this.#coloring) return;
    for (const row of this.#rows) row.draw(view, width, this.#coloring);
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
    this.#shade(this.#range);
  }

  /** @param {?Range} range */
  #shade(range) {
    const share = (/** @type {number} */ time) =>
      Math.min(1, Math.max(0, (time - this.#view.start) / (this.#view.end - this.#view.start)));
    const { start, end } = range ?? this.#whole;
    this.#selection.hidden = !range;
    this.#selection.style.inset = `0 ${100 - 100 * share(end)}% 0 ${100 * share(start)}%`;
  }

  /** @param {?Range} range */
  #fillFields(range) {
    const { start, end } = range ?? rounded(this.#whole);
    if (!Number.isNaN(start)) this.#from.valueAsNumber = Number.isFinite(start) ? start / 1e6 : NaN;
    if (!Number.isNaN(end)) this.#to.valueAsNumber = Number.isFinite(end) ? end / 1e6 : NaN;
  }

  /** @param {HTMLInputElement} input */
  #onTyped(input) {
    const range = { start: timeIn(this.#from, 0), end: timeIn(this.#to, rounded(this.#whole).end) };
    this.#onChange({ range }, input.ariaLabel);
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
        : rounded({ start: Math.min(...ends), end: Math.max(...ends) });
    };
    const preview = (/** @type {?Range} */ range) => {
      this.#shade(range);
      this.#fillFields(range);
    };
    const dragging = new AbortController();
    const { signal } = dragging;
    addEventListener('pointermove', (event) => preview(rangeTo(event)), { signal });
    addEventListener('pointercancel', () => preview(this.#range), { signal });
    const drop = (/** @type {PointerEvent} */ event) => {
      preview(rangeTo(event));
      this.#onChange({ range: rangeTo(event) });
    };
    addEventListener('pointerup', drop, { signal });
    for (const last of ['pointerup', 'pointercancel']) addEventListener(last, () => dragging.abort(), { signal });
  }
}

/** Widens a range to whole milliseconds, or a short one to whole microseconds. @param {Range} range */
function rounded({ start, end }) {
  const grain = end - start > 1e5 ? 1000 : 1;
  return { start: Math.floor(start / grain) * grain, end: Math.ceil(end / grain) * grain };
}

/** Returns a track for each of the busiest threads, and one for all others. @param {Profile} profile @param {?Thread} firstThread */
function tracksOf(profile, firstThread) {
  const threads = profile.threads.toSorted(
    (one, other) => Number(other === firstThread) - Number(one === firstThread) || other.total - one.total,
  );
  const tracks = threads.slice(0, MOST_TRACKS).map((thread, index) => {
    // A thread keeps its id after `exec`, and imports may have no ids.
    const namesakes = threads.slice(0, index).filter(({ tid }) => tid === thread.tid).length;
    return new Track(profile, [thread], `${thread.tid}${namesakes > 0 ? `.${namesakes}` : ''}`);
  });
  if (threads.length > MOST_TRACKS) tracks.push(new Track(profile, threads.slice(MOST_TRACKS), 'others'));
  return tracks;
}

/** Puts each row of memory below its thread's row, or else at the end. @param {Track[]} tracks @param {MemoryTrack[]} memory */
function interleaved(tracks, memory) {
  const below = (/** @type {Track} */ track) => memory.filter(({ row }) => row.tid === track.threads[0].tid);
  return [...new Set([...tracks.flatMap((track) => [track, ...below(track)]), ...memory])];
}

/** Returns `NaN` if the field has no number. @param {HTMLInputElement} input @param {number} ifEmpty */
function timeIn(input, ifEmpty) {
  return input.value === '' && !input.validity.badInput ? ifEmpty : microseconds(input.valueAsNumber);
}

/** @param {string} label */
function secondsInput(label) {
  return element('input', { type: 'number', min: 0, step: 'any', 'aria-label': label });
}

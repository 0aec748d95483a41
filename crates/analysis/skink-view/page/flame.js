// The flame graph, with its roots at the top. Only what is in view and wide enough to see is visited.

import { ROOT } from './call-tree.js';
import { blankCanvas, element, onLookChanged, themeColor, withTooltip } from './dom.js';
import { NONE } from './profile.js';

/** @import { Child } from './dom.js' */
/** @import { Weights } from './weights.js' */
/**
 * @typedef {object} Painter
 * @property {(node: number) => { color: string, ink?: string }} colors
 * @property {(node: number) => Child[]} describe
 * @property {(node: number, isByKey: boolean) => void} onSelect
 * @property {(node: number) => void} [onZoom]
 *
 * @typedef {{ node: number, x: number, width: number }} Box
 */

export const ROW = 19;
const NARROWEST = 0.5;
const INK = '#111';
const FONT = '12px system-ui, sans-serif';
/** How many of its callers stay in view above a node that is zoomed into. */
const CONTEXT_ROWS = 4;
/** A box can be read if it has this share of the width. Zooming in on one that is narrower gives it the second share or more. */
const [READABLE_SHARE, ZOOMED_SHARE] = [0.08, 0.25];

/** Returns the node to zoom in on so that another can be read. That is `zoomed` if it will do. @param {Pick<Weights, 'tree' | 'total'>} weights @param {number} node @param {number} zoomed @returns {number} */
export function zoomToShow({ tree, total }, node, zoomed) {
  if (node === NONE || total[node] === 0) return zoomed;
  let [ancestor, best] = [node, node];
  for (; ancestor !== ROOT && ancestor !== zoomed; ancestor = tree.parent[ancestor]) {
    if (total[node] >= ZOOMED_SHARE * total[ancestor]) best = ancestor;
  }
  if (ancestor === zoomed && total[node] >= READABLE_SHARE * total[zoomed]) return zoomed;
  return zoomed === ROOT ? best : zoomToShow({ tree, total }, node, ROOT);
}

export class Flame {
  #canvas = element('canvas');
  #spacer = element('div');
  #status = element('div', { class: 'unseen', 'aria-live': 'polite' });
  #label = 'Flame graph. The arrow keys move, Enter zooms in, and Escape zooms out.';
  root = element('div', { class: 'flame', tabindex: 0, role: 'application', 'aria-label': this.#label });
  #zoomed = ROOT;
  #selected = ROOT;
  /** The boxes at each depth. @type {Box[][]} */
  #rows = [];
  /** @type {?boolean[]} */
  #matches = null;
  #weights;
  #painter;

  /** @param {Weights} weights @param {Painter} painter */
  constructor(weights, painter) {
    this.#weights = weights;
    this.#painter = painter;
    this.root.append(this.#canvas, this.#spacer, this.#status);
    onLookChanged(this.root, () => this.#layOut());
    this.root.addEventListener('scroll', () => this.#draw());
    this.root.addEventListener('keydown', (event) => this.#onKey(event));
    this.#canvas.addEventListener('click', (event) => this.#select(this.#nodeAt(event) ?? this.#selected, false));
    this.#canvas.addEventListener('dblclick', (event) => this.#zoom(this.#nodeAt(event) ?? ROOT));
    withTooltip(this.#canvas, (event) => {
      const node = this.#nodeAt(event);
      return node ? [...painter.describe(node), element('div', { class: 'faint' }, 'Double-click to zoom')] : null;
    });
  }

  /** @param {Weights} weights @param {?boolean[]} matches */
  show(weights, matches) {
    if (weights.tree !== this.#weights.tree) [this.#zoomed, this.#selected] = [ROOT, ROOT];
    this.#weights = weights;
    this.#matches = matches;
    while (this.#zoomed !== ROOT && weights.total[this.#zoomed] === 0) this.#zoomed = weights.tree.parent[this.#zoomed];
    this.#layOut();
  }

  /** Zooms in on a node, or with the root zooms out. @param {number} node */
  zoomTo(node) {
    if (node === this.#zoomed) return;
    this.#zoomed = node;
    this.#layOut();
    this.root.scrollTop = (this.#weights.tree.depth[node] - CONTEXT_ROWS) * ROW;
  }

  /** Selects a node, or with `NONE` nothing, and scrolls to it. Returns whether it has a box. @param {number} node */
  reveal(node) {
    const depth = this.#weights.tree.depth[node];
    const hasBox = !!this.#rows[depth]?.some((box) => box.node === node);
    const [top, { scrollTop, clientHeight }] = [depth * ROW, this.root];
    const isInView = scrollTop <= top && top + CONTEXT_ROWS * ROW <= scrollTop + clientHeight;
    if (hasBox && !isInView) this.root.scrollTop = ROW * Math.round((top - clientHeight / 2) / ROW);
    this.#mark(hasBox ? node : ROOT);
    return hasBox;
  }

  #layOut() {
    const { tree, total } = this.#weights;
    const width = this.root.clientWidth;
    if (width === 0) return;
    const scale = width / total[this.#zoomed];
    this.#rows = [];
    for (let node = this.#zoomed; node >= ROOT; node = tree.parent[node])
      this.#rows[tree.depth[node]] = [{ node, x: 0, width }];
    for (let parents = this.#rows[tree.depth[this.#zoomed]]; parents.length > 0; this.#rows.push(parents)) {
      parents = parents.flatMap(({ node: parent, x }) => {
        const boxes = [];
        for (const node of this.#weights.children(parent)) {
          if (total[node] * scale < NARROWEST) break;
          boxes.push({ node, x, width: total[node] * scale });
          x += total[node] * scale;
        }
        return boxes;
      });
    }
    this.#spacer.style.height = `${Math.max(0, this.#rows.length * ROW - this.root.clientHeight)}px`;
    this.root.dataset.zoomed = this.#nameOf(this.#zoomed);
    this.#draw();
  }

  #draw() {
    const { clientWidth, clientHeight, scrollTop } = this.root;
    const context = blankCanvas(this.#canvas, clientWidth, clientHeight);
    const { tree } = this.#weights;
    const plain = { color: themeColor('raised'), ink: themeColor('text') };
    const dimmed = { ...plain, ink: themeColor('faint') };
    context.font = FONT;
    context.strokeStyle = plain.ink;
    context.lineWidth = 2;
    for (let depth = Math.floor(scrollTop / ROW); depth * ROW < scrollTop + clientHeight; depth++) {
      const y = depth * ROW - scrollTop;
      for (const { node, x, width } of this.#rows[depth] ?? []) {
        const isDimmed = this.#matches && !this.#matches[tree.func[node]];
        const { color, ink = INK } = node === ROOT ? plain : isDimmed ? dimmed : this.#painter.colors(node);
        const isInlined = node !== ROOT && width > 4 && this.#weights.look(node).isInlined;
        context.fillStyle = color;
        // An inlined frame touches the one that it is a part of.
        context.fillRect(x, y - Number(isInlined), width - Math.min(1, width / 4), ROW - 1 + Number(isInlined));
        context.fillStyle = ink;
        if (width > 24) drawLabel(context, (isInlined ? '» ' : '') + this.#labelOf(node), x + 4, y + 13, width - 8);
        if (node === this.#selected && node !== ROOT) context.strokeRect(x + 1, y + 1, Math.max(1, width - 3), ROW - 3);
      }
    }
  }

  /** @param {number} node */
  #nameOf(node) {
    if (node !== ROOT) return this.#weights.tree.functionOf(node).name;
    return this.#weights.whole > 0 ? 'All' : 'No samples are selected';
  }

  /** @param {number} node */
  #labelOf(node) {
    const { tree } = this.#weights;
    return node === ROOT ? this.#nameOf(node) : tree.profile.labelOf(tree.func[node]);
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    const row = this.#rows[Math.floor((offsetY + this.root.scrollTop) / ROW)];
    return row?.find(({ x, width }) => x <= offsetX && offsetX < x + width)?.node ?? null;
  }

  /** @param {number} node */
  #mark(node) {
    const { tree, total, whole } = this.#weights;
    this.#selected = node;
    this.#status.textContent = `${this.#nameOf(node)}, ${tree.profile.amountAndShare(total[node], whole)}`;
    this.#draw();
  }

  /** @param {number} node @param {boolean} isByKey */
  #select(node, isByKey) {
    const top = this.#weights.tree.depth[node] * ROW;
    this.root.scrollTop = Math.max(Math.min(this.root.scrollTop, top), top + ROW - this.root.clientHeight);
    this.#mark(node);
    if (node !== ROOT) this.#painter.onSelect(node, isByKey);
  }

  /** @param {number} node */
  #zoom(node) {
    this.zoomTo(node);
    this.#painter.onZoom?.(node);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const { parent, depth } = this.#weights.tree;
    const node = this.#selected;
    const row = this.#rows[depth[node]] ?? [];
    const index = row.findIndex((box) => box.node === node);
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowUp: Math.max(ROOT, parent[node]),
      ArrowDown: this.#rows[depth[node] + 1]?.find((box) => parent[box.node] === node)?.node,
      ArrowLeft: row[index - 1]?.node,
      ArrowRight: row[index + 1]?.node,
    };
    if (event.altKey) return;
    if (event.key in moves) this.#select(moves[event.key] ?? node, true);
    else if (event.key === 'Enter') this.#zoom(this.#weights.total[node] > 0 ? node : ROOT);
    else if (event.key === 'Escape' && this.#zoomed !== ROOT) this.#zoom(ROOT);
    else return;
    event.preventDefault();
  }
}

/** @param {CanvasRenderingContext2D} context @param {string} text @param {number} x @param {number} y @param {number} room */
function drawLabel(context, text, x, y, room) {
  const NARROWEST_LETTER = 3;
  let label = text.slice(0, room / NARROWEST_LETTER);
  for (let { width } = context.measureText(label); width > room && label.length > 1;) {
    label = `${label.slice(0, Math.max(0, Math.floor((label.length * room) / width) - 1))}…`;
    width = context.measureText(label).width;
  }
  context.fillText(label, x, y);
}

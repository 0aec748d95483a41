// Elements are only ever made here, from text nodes, so no name from a profile can become markup.

/** @typedef {Node | string | null | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean>} attributes
 * @param {Child[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  fill(made, children);
  return made;
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) if (child) parent.append(child);
}

/** @param {string} label @param {() => void} onClick */
export function button(label, onClick, className = '') {
  const made = element('button', { type: 'button', class: className }, label);
  made.addEventListener('click', onClick);
  return made;
}

/** @param {Child} label @param {boolean} isChecked @param {(isChecked: boolean) => void} onChange */
export function checkbox(label, isChecked, onChange) {
  const box = element('input', { type: 'checkbox' });
  box.checked = isChecked;
  box.addEventListener('change', () => onChange(box.checked));
  return element('label', {}, box, label);
}

/** @param {string} color */
export function swatch(color) {
  return element('i', { class: 'swatch', style: `background:${color}` });
}

/** Returns a remark that only shows while a part of the profile is selected. @param {string} subject The start of its sentence, with the verb. */
export function ignoresSelection(subject) {
  return element('p', { class: 'unselective' }, `${subject} for the whole profile, not for the selection.`);
}

/** Scrolls `holder`, and no other element, so that `target` is in its middle. @param {Element} holder @param {Element} target */
export function scrollToMiddle(holder, target) {
  const [outer, inner] = [holder, target].map((own) => own.getBoundingClientRect());
  holder.scrollTop += inner.top - outer.top - Math.max(0, outer.height - inner.height) / 2;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} id */
export function takeData(id) {
  const holder = byId(id);
  holder.remove();
  return JSON.parse(holder.textContent ?? '');
}

/** Returns a colour of the current theme. @param {string} name */
export function themeColor(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** Calls back when a canvas inside must be drawn anew. @param {Element} holder @param {() => void} draw */
export function onLookChanged(holder, draw) {
  new ResizeObserver(draw).observe(holder);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);
}

/** Resizes and clears a canvas, and returns a context whose unit is one CSS pixel. @param {HTMLCanvasElement} canvas @param {number} width @param {number} height */
export function blankCanvas(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

const tooltip = element('div', { class: 'tooltip', role: 'tooltip', hidden: true });

/** @param {HTMLElement} target @param {(event: MouseEvent) => Child[] | null} describe */
export function withTooltip(target, describe) {
  document.body.append(tooltip);
  target.addEventListener('mouseleave', () => tooltip.toggleAttribute('hidden', true));
  target.addEventListener('mousemove', (event) => {
    const content = describe(event);
    tooltip.hidden = !content;
    fill(tooltip, content ?? []);
    const below = event.clientY + 16;
    const top = below + tooltip.offsetHeight > innerHeight ? event.clientY - tooltip.offsetHeight - 8 : below;
    tooltip.style.translate = `${Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20)}px ${top}px`;
  });
}

/**
 * Gives a SpiderMonkey global its probes, from the parts that `src/gjs.rs` has left in it.
 *
 * @satisfies {(traceWasm: TraceWasm) => void}
 */
((traceWasm) => {
  'use strict';

  /** @type {(name: string) => any} */
  const take = (name) => {
    const part = Reflect.get(globalThis, `__skink${name}`);
    Reflect.deleteProperty(globalThis, `__skink${name}`);
    return part;
  };
  const rewriteWasm = take('Wasm');
  /** @type {Host} */
  const host = {
    mailbox: take('Mailbox')(),
    slots: take('Slots')(),
    ask: take('Ask'),
    rewriteWasm: (bytes, loader) =>
      rewriteWasm(bytes, Uint16Array.from(loader.split(''), (unit) => unit.charCodeAt(0)).buffer),
  };
  const probes = /** @type {MakeProbes} */ (take('Make'))(host, true);
  Object.defineProperty(globalThis, '__skink', { value: probes });

  traceWasm(host, probes, () => {
    const scripts = (new Error().stack ?? '').split('\n').map((frame) => /@(.*):\d+:\d+$/.exec(frame)?.[1] ?? '');
    return scripts.find((script) => script !== 'skink:loader') ?? '';
  });
});

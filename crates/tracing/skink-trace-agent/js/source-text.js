// Makes `toString()` return a function's original source. Programs parse that text, compare it and run it elsewhere.
/** @satisfies {SourceText} */ ((() => {
  /** As `skink-instrument` writes them. */
  const [OPENING, CLOSING] = [' /*__skink*/', '/*~*/'];
  const { apply } = Reflect;
  const { indexOf, slice } = String.prototype;

  /** A regular expression would change `RegExp.lastMatch`. @param {string} text */
  const withoutProbes = (text) => {
    for (let kept = '', from = 0; ; ) {
      const start = apply(indexOf, text, [OPENING, from]);
      if (start < 0) return kept + apply(slice, text, [from]);
      kept += apply(slice, text, [from, start]);
      const end = apply(indexOf, text, [CLOSING, start]);
      // An arrow function ends in the middle of its last probe.
      if (end < 0) return kept;
      from = end + CLOSING.length;
    }
  };

  /** @type {SourceText['hideProbes']} */
  const hideProbes = (prototype) => {
    const { toString } = prototype;
    /** @type {typeof toString} */
    const standIn = new Proxy(toString, {
      apply: (_, receiver) => withoutProbes(apply(toString, receiver === standIn ? toString : receiver, [])),
    });
    Reflect.set(prototype, 'toString', standIn);
  };
  hideProbes(Function.prototype);
  return { hideProbes, withoutProbes };
})());

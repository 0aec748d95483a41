/**
 * Makes WebAssembly modules load with probes. A rewritten module imports a table of them, which is supplied here
 * and hidden from the program.
 *
 * @satisfies {TraceWasm}
 */
((host, probes, loader) => {
  'use strict';
  if (typeof WebAssembly !== 'object') return;

  const IMPORT = '__skink';
  const { Module, Instance, Table, validate } = WebAssembly;
  const { imports: importsOf } = Module;
  const { apply, construct } = Reflect;

  /** A table holds only WebAssembly's own functions, so this module imports the probes and exports them again. */
  const RELAY = [
    [0, 97, 115, 109, 1, 0, 0, 0],
    // The types (i32) -> i32, (i32) -> () and (i32, i32) -> ().
    [1, 15, 3, 96, 1, 127, 1, 127, 96, 1, 127, 0, 96, 2, 127, 127, 0],
    // The imports "" "0", "" "1" and "" "2".
    [2, 16, 3, 0, 1, 48, 0, 0, 0, 1, 49, 0, 1, 0, 1, 50, 0, 2],
    // The exports "0", "1" and "2".
    [7, 13, 3, 1, 48, 0, 0, 1, 49, 0, 1, 1, 50, 0, 2],
  ].flat();

  /** @type {WebAssembly.Table | undefined} */
  let table;
  const probeTable = () => {
    if (!table) {
      // A trap leaves without a probe.
      const enter = (/** @type {number} */ id) => (probes.watch(), probes.enter(id));
      const imports = { '': { 0: enter, 1: probes.exit, 2: probes.land } };
      const { exports } = new Instance(new Module(new Uint8Array(RELAY)), imports);
      table = new Table({ element: 'anyfunc', initial: 3 });
      for (const index of [0, 1, 2]) table.set(index, exports[index]);
    }
    return table;
  };

  /**
   * What cannot be rewritten is handed on as it is, so that the engine gives its own error.
   * @type {(source: any, script: string | undefined) => any}
   */
  const rewrite = (source, script) => {
    const isView = ArrayBuffer.isView(source);
    if (script === undefined || !(isView || source instanceof ArrayBuffer) || source.byteLength === 0) return source;
    const bytes = isView ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength) : new Uint8Array(source);
    const { buffer } = new Uint8Array(bytes);
    const rewritten = validate(buffer) && host.rewriteWasm(buffer, script);
    // Probes may push a function past one of the engine's limits.
    return rewritten && validate(rewritten) ? rewritten : source;
  };

  /** @type {(imports: any) => any} */
  const withProbes = (imports) => {
    if (imports !== undefined && Object(imports) !== imports) return imports;
    return new Proxy({}, { get: (_, name) => (name === IMPORT ? { probes: probeTable() } : imports?.[name]) });
  };

  /** @type {(module: any, imports: any) => any} */
  const importsFor = (module, imports) =>
    module instanceof Module && importsOf(module).some((one) => one.module === IMPORT) ? withProbes(imports) : imports;

  /** @type {(source: any, script: string | undefined) => Promise<any>} */
  const rewriteResponse = async (source, script) => {
    const response = await source;
    if (script === undefined || !(response instanceof Response) || !response.ok || response.bodyUsed) return response;
    return new Response(rewrite(await response.arrayBuffer(), script), response);
  };

  /**
   * Changes the arguments of a function or a constructor. A proxy keeps its name, length and prototype.
   * @type {(name: string, change: (...all: any[]) => any[]) => void}
   */
  const wrap = (name, change) => {
    const namespace = /** @type {Record<string, any>} */ (WebAssembly);
    const original = namespace[name];
    if (!original) return;
    namespace[name] = new Proxy(original, {
      apply: (_, receiver, all) => apply(original, receiver, change(...all)),
      construct: (_, all, newTarget) => construct(original, change(...all), newTarget),
    });
    if (original.prototype) original.prototype.constructor = namespace[name];
  };

  wrap('Module', (source, ...rest) => [rewrite(source, loader()), ...rest]);
  wrap('compile', (source, ...rest) => [rewrite(source, loader()), ...rest]);
  wrap('Instance', (module, imports) => [module, importsFor(module, imports)]);
  wrap('instantiate', (source, imports, ...rest) => {
    const rewritten = rewrite(source, loader());
    return [rewritten, rewritten === source ? importsFor(source, imports) : withProbes(imports), ...rest];
  });
  wrap('compileStreaming', (source, ...rest) => [rewriteResponse(source, loader()), ...rest]);
  wrap('instantiateStreaming', (source, imports, ...rest) => [rewriteResponse(source, loader()), withProbes(imports), ...rest]);
  Module.imports = new Proxy(importsOf, {
    apply: (_, __, [module]) => importsOf(module).filter((one) => one.module !== IMPORT),
  });
});

// Loads module.wasm in each way that there is.
const say = globalThis.print ?? console.log;
const bytes = globalThis.process ? require('fs').readFileSync('module.wasm') : imports.gi.GLib.file_get_contents('module.wasm')[1];

function callback() {}
function afterTrap() {}
const given = () => ({ host: { callback, table: new WebAssembly.Table({ element: 'anyfunc', initial: 1 }) } });

function use({ exports }) {
  say(exports.fib(10), [0, 1, 2].map(exports.indirect).join(), exports.pair().join(), exports.started.value);
  say(exports.fib.name, exports.table.length, Object.keys(exports).join());
  try { exports.trap(); } catch (error) { say(error.name); afterTrap(); }
  exports.callOut();
}

const compiled = new WebAssembly.Module(bytes);
say(JSON.stringify(WebAssembly.Module.imports(compiled).map((one) => one.name)), compiled.constructor === WebAssembly.Module);
use(new WebAssembly.Instance(compiled, given()));
for (const bad of [bytes.slice(0, 40), new Uint8Array(0), 'text']) {
  try { new WebAssembly.Module(bad); } catch (error) { say(error.message); }
}
try { new WebAssembly.Instance(compiled); } catch (error) { say(error.name); }
// gjs has no asynchronous compiler.
if (globalThis.process) {
  (async () => {
    use((await WebAssembly.instantiate(bytes, given())).instance);
    use(await WebAssembly.instantiate(await WebAssembly.compile(bytes), given()));
    const response = new Response(bytes, { headers: { 'content-type': 'application/wasm' } });
    use((await WebAssembly.instantiateStreaming(response, given())).instance);
  })();
}

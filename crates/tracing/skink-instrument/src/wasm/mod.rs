//! A WebAssembly module gets one more import: a table of the three probes, which it calls through.
//!
//! Importing the functions themselves would renumber the module's own, and JavaScript can see those numbers, in
//! stack traces and as the `name` of an export. It cannot see a table's.

mod outline;
mod rewriter;

use wasm_encoder::reencode::Reencode;

use self::outline::Outline;
use self::rewriter::Rewriter;

/// The module and the name of the imported table. `skink-trace-agent/js/wasm.js` fills it.
const IMPORT: [&str; 2] = ["__skink", "probes"];

/// Adds probes to a module. `number` returns the id of each function, given its name, or `None` to leave it without
/// probes.
pub fn instrument(bytes: &[u8], number: &mut dyn FnMut(&str) -> Option<u32>) -> Result<Vec<u8>, String> {
    let outline = Outline::read(bytes).map_err(|error| error.to_string())?;
    let ids: Vec<_> = outline.functions.iter().map(|function| number(&function.name)).collect();
    if ids.iter().all(Option::is_none) {
        return Ok(bytes.to_vec());
    }
    let mut module = wasm_encoder::Module::new();
    let parsed =
        Rewriter::new(&outline, &ids).parse_core_module(&mut module, wasmparser::Parser::new(0), bytes);
    parsed.map_err(|error| error.to_string())?;
    Ok(module.finish())
}

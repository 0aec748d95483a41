//! What must be known of a module before it is rewritten.

use rustc_hash::FxHashMap;
use wasmparser::{
    CompositeInnerType, ExternalKind, FuncType, KnownCustom, Name, Parser, Payload, Result, TypeRef,
};

pub struct Function {
    pub name: String,
    /// `None` in a module that is not valid.
    pub signature: Option<FuncType>,
}

#[derive(Default)]
pub struct Outline {
    pub type_count: u32,
    pub imported_functions: u32,
    pub imported_tables: u32,
    /// The functions that the module defines, without the imported ones.
    pub functions: Vec<Function>,
    /// Whether the module has a name section.
    pub has_names: bool,
}

impl Outline {
    pub fn read(bytes: &[u8]) -> Result<Self> {
        let mut outline = Outline::default();
        let (mut types, mut own_types, mut names) = (Vec::new(), Vec::new(), FxHashMap::default());
        for payload in Parser::new(0).parse_all(bytes) {
            match payload? {
                Payload::TypeSection(groups) => {
                    for group in groups {
                        types.extend(group?.into_types().map(|one| match one.composite_type.inner {
                            CompositeInnerType::Func(signature) => Some(signature),
                            _ => None,
                        }));
                    }
                }
                Payload::ImportSection(imports) => {
                    for import in imports.into_imports() {
                        match import?.ty {
                            TypeRef::Func(_) | TypeRef::FuncExact(_) => outline.imported_functions += 1,
                            TypeRef::Table(_) => outline.imported_tables += 1,
                            _ => {}
                        }
                    }
                }
                Payload::FunctionSection(indexes) => {
                    own_types = indexes.into_iter().collect::<Result<_>>()?
                }
                Payload::ExportSection(exports) => {
                    for export in exports {
                        let export = export?;
                        if export.kind == ExternalKind::Func {
                            names.entry(export.index).or_insert(export.name);
                        }
                    }
                }
                Payload::CustomSection(section) => {
                    let KnownCustom::Name(parts) = section.as_known() else { continue };
                    outline.has_names = true;
                    // Engines ignore a damaged name section.
                    for part in parts.map_while(Result::ok) {
                        if let Name::Function(map) = part {
                            names.extend(
                                map.into_iter().map_while(Result::ok).map(|one| (one.index, one.name)),
                            );
                        }
                    }
                }
                _ => {}
            }
        }
        outline.type_count = types.len() as u32;
        outline.functions = (own_types.into_iter().zip(outline.imported_functions..))
            .map(|(own_type, index): (u32, u32)| Function {
                name: names
                    .get(&index)
                    .map_or_else(|| format!("wasm-function[{index}]"), |&name| name.to_owned()),
                signature: types.get(own_type as usize).cloned().flatten(),
            })
            .collect();
        Ok(outline)
    }
}

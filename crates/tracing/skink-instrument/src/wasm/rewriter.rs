//! Copies a module, with the probes added.
//!
//! ```text
//! token = enter(id)   block  BODY  end   exit(token)
//! ```
//!
//! A trap or an exception leaves without a probe. Whoever catches it, or leaves next, closes those calls.

use std::convert::Infallible;

use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{
    BlockType, CodeSection, ImportSection, Module, NameMap, NameSection, RefType, SectionId, TableType,
    TypeSection, ValType,
};
use wasmparser::{Catch, FuncType, Operator};

use super::IMPORT;
use super::outline::Outline;

type Result<T> = std::result::Result<T, reencode::Error<Infallible>>;

/// A probe's value is its index in the table, and among the added types.
#[derive(Clone, Copy)]
enum Probe {
    Enter,
    Exit,
    Land,
}

const PROBE_COUNT: u32 = 3;

pub struct Rewriter<'a> {
    outline: &'a Outline,
    ids: &'a [Option<u32>],
    /// The distinct lists of two or more results. Each gets a type, for the block around a body.
    result_lists: Vec<&'a [wasmparser::ValType]>,
    has_imported: bool,
    next_function: usize,
}

impl<'a> Rewriter<'a> {
    pub fn new(outline: &'a Outline, ids: &'a [Option<u32>]) -> Self {
        let signatures = outline.functions.iter().filter_map(|function| function.signature.as_ref());
        let mut result_lists: Vec<_> =
            signatures.map(FuncType::results).filter(|list| list.len() > 1).collect();
        result_lists.sort();
        result_lists.dedup();
        Rewriter { outline, ids, result_lists, has_imported: false, next_function: 0 }
    }

    fn import_table(&mut self, imports: &mut ImportSection) {
        let minimum = PROBE_COUNT.into();
        let table = TableType {
            element_type: RefType::FUNCREF,
            table64: false,
            minimum,
            maximum: None,
            shared: false,
        };
        imports.import(IMPORT[0], IMPORT[1], table);
        self.has_imported = true;
    }

    fn block_type(&mut self, results: &[wasmparser::ValType]) -> Result<BlockType> {
        Ok(match (results, self.result_lists.binary_search(&results)) {
            (_, Ok(index)) => BlockType::FunctionType(self.outline.type_count + PROBE_COUNT + index as u32),
            ([one], _) => BlockType::Result(self.val_type(*one)?),
            _ => BlockType::Empty,
        })
    }

    fn call(&self, code: &mut wasm_encoder::Function, probe: Probe, id: u32, token: u32) {
        let mut code = code.instructions();
        match probe {
            Probe::Enter => code.i32_const(id as i32),
            Probe::Exit => code.local_get(token),
            Probe::Land => code.local_get(token).i32_const(id as i32),
        };
        code.i32_const(probe as i32)
            .call_indirect(self.outline.imported_tables, self.outline.type_count + probe as u32);
    }

    fn with_probes(
        &mut self,
        body: wasmparser::FunctionBody,
        id: u32,
        signature: &FuncType,
    ) -> Result<wasm_encoder::Function> {
        let (mut locals, mut token) = (Vec::new(), signature.params().len() as u32);
        for group in body.get_locals_reader()? {
            let (count, kind) = group?;
            locals.push((count, self.val_type(kind)?));
            token = token.saturating_add(count);
        }
        locals.push((1, ValType::I32));
        let mut code = wasm_encoder::Function::new(locals);
        self.call(&mut code, Probe::Enter, id, token);
        code.instructions().local_set(token).block(self.block_type(signature.results())?);

        // For each open block, whether an exception may arrive at its end.
        let mut catches = vec![false];
        for operator in body.get_operators_reader()? {
            use Operator::*;
            let operator = operator?;
            let mut lands = false;
            match &operator {
                Return | ReturnCall { .. } | ReturnCallIndirect { .. } | ReturnCallRef { .. } => {
                    self.call(&mut code, Probe::Exit, id, token)
                }
                Block { .. } | Loop { .. } | If { .. } | Try { .. } => catches.push(false),
                TryTable { try_table } => {
                    try_table.catches.iter().for_each(|catch| mark_label(&mut catches, catch));
                    catches.push(false);
                }
                Catch { .. } | CatchAll => lands = true,
                End | Delegate { .. } => lands = catches.pop() == Some(true),
                _ => {}
            }
            code.instruction(&self.instruction(operator)?);
            if lands {
                self.call(&mut code, Probe::Land, id, token);
            }
        }
        self.call(&mut code, Probe::Exit, id, token);
        code.instructions().end();
        Ok(code)
    }
}

fn mark_label(open_blocks: &mut [bool], catch: &Catch) {
    let (Catch::One { label, .. }
    | Catch::OneRef { label, .. }
    | Catch::All { label }
    | Catch::AllRef { label }) = *catch;
    if let Some(block) = open_blocks.iter_mut().rev().nth(label as usize) {
        *block = true;
    }
}

impl Reencode for Rewriter<'_> {
    type Error = Infallible;

    fn table_index(&mut self, table: u32) -> Result<u32> {
        Ok(table.saturating_add((table >= self.outline.imported_tables).into()))
    }

    fn parse_type_section(
        &mut self,
        types: &mut TypeSection,
        section: wasmparser::TypeSectionReader,
    ) -> Result<()> {
        use ValType::I32;
        reencode::utils::parse_type_section(self, types, section)?;
        types.ty().function([I32], [I32]);
        types.ty().function([I32], []);
        types.ty().function([I32, I32], []);
        for list in self.result_lists.clone() {
            types.ty().function([], self.val_types(list.to_vec())?);
        }
        Ok(())
    }

    fn parse_import_section(
        &mut self,
        imports: &mut ImportSection,
        section: wasmparser::ImportSectionReader,
    ) -> Result<()> {
        reencode::utils::parse_import_section(self, imports, section)?;
        self.import_table(imports);
        Ok(())
    }

    fn intersperse_section_hook(
        &mut self,
        module: &mut Module,
        _: Option<SectionId>,
        before: Option<SectionId>,
    ) -> Result<()> {
        if before == Some(SectionId::Function) && !self.has_imported {
            let mut imports = ImportSection::new();
            self.import_table(&mut imports);
            module.section(&imports);
        }
        // A name section makes samples use the same function names as the probes.
        if before.is_none() && !self.outline.has_names {
            let (mut section, mut names) = (NameSection::new(), NameMap::new());
            for (function, index) in self.outline.functions.iter().zip(self.outline.imported_functions..) {
                names.append(index, &function.name);
            }
            section.functions(&names);
            module.section(&section);
        }
        Ok(())
    }

    fn parse_function_body(&mut self, code: &mut CodeSection, body: wasmparser::FunctionBody) -> Result<()> {
        let (index, outline) = (self.next_function, self.outline);
        self.next_function += 1;
        let signature = outline.functions.get(index).and_then(|function| function.signature.as_ref());
        match self.ids.get(index).copied().flatten().zip(signature) {
            Some((id, signature)) => _ = code.function(&self.with_probes(body, id, signature)?),
            None => reencode::utils::parse_function_body(self, code, body)?,
        }
        Ok(())
    }

    fn parse_custom_section(
        &mut self,
        module: &mut Module,
        section: wasmparser::CustomSectionReader,
    ) -> Result<()> {
        // Hints name offsets in the code, which have moved.
        if !section.name().starts_with("metadata.code.") {
            module.section(&self.custom_section(section)?);
        }
        Ok(())
    }
}

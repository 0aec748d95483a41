//! Decodes the file's columns into a [`Profile`], checking every index.

use rustc_hash::FxHashMap;

use super::columns::{Ids, Result, cell, id, microseconds};
use super::samples::{check_total_weights, decode_samples, infer_states};
use super::timeline::{decode_counter, decode_markers};
use super::{ReadError, schema};
use crate::requests::Route;
use crate::trace::Trace;
use crate::{
    Categories, Category, Frame, Function, FunctionKind, Id, Inlining, Library, Measure, Profile, Stack,
    Thread, Tier,
};

pub fn decode(file: schema::File) -> Result<Profile> {
    let mut profile = Profile::default();
    let functions = functions(&file, &mut profile)?;
    let categories = categories(&file, &mut profile)?;
    let frames = frames(&file, &functions, &categories, &mut profile)?;
    let stacks = stacks(&file.shared.stack_table, &frames, &mut profile)?;
    let contexts =
        Vec::from_iter(file.skink.contexts.iter().map(|context| profile.contexts.add(context.clone())));
    let is_elapsed = file.skink.run.wall || file.skink.trace.as_ref().is_some_and(|trace| trace.is_timed);
    let of_version_1 = if is_elapsed { Measure::ElapsedTime } else { Measure::CpuTime };
    profile.measure = file.skink.measure.clone().unwrap_or(of_version_1);
    let ids = Ids { functions: &functions, categories: &categories, stacks: &stacks, contexts: &contexts };
    let threads = file.threads.iter().map(|row| thread(&file, row, &profile.measure, &ids));
    profile.threads = threads.collect::<Result<_>>()?;
    if file.skink.version == 1 {
        infer_states(&mut profile);
    }
    profile.counters = file.counters.iter().map(decode_counter).collect::<Result<_>>()?;
    let schema::Skink { run, mut decisions, event_loops, routes, sources, mut trace, .. } = file.skink;
    for function in decisions.functions_mut().chain(trace.iter_mut().flat_map(Trace::functions_mut)) {
        *function = *cell(&functions, function.index(), "funcTable")?;
    }
    if !decisions.is_consistent() {
        return Err(ReadError::Damaged("its decisions refer to some that it does not have".to_owned()));
    }
    if !trace.iter().all(Trace::is_consistent) {
        return Err(ReadError::Damaged("its calls do not nest, or add up to too much".to_owned()));
    }
    if routes.iter().map(Route::sum_of_times).fold(0, u64::saturating_add) >= 1 << 60 {
        return Err(ReadError::Damaged("the times of its requests add up to too much".to_owned()));
    }
    let profile = Profile { run, decisions, event_loops, routes, sources, trace, ..profile };
    check_total_weights(&profile)?;
    Ok(profile)
}

fn functions(file: &schema::File, profile: &mut Profile) -> Result<Vec<Id<Function>>> {
    let table = &file.shared.func_table;
    let string = |index| cell(&file.shared.string_array, index, "stringArray").cloned();
    let source = |index| string(*cell(&file.shared.sources.filename, index, "sources.filename")?);
    let function = |row| {
        let library = match usize::try_from(*cell(&table.resource, row, "funcTable.resource")?) {
            Ok(index) => {
                let lib = cell(&file.libs, index, "libs")?;
                let build_id = lib.code_id.clone().unwrap_or_default();
                Some(profile.libraries.add(Library { path: lib.path.clone(), build_id }))
            }
            Err(_) => None,
        };
        let is_js = cell(&table.is_js, row, "funcTable.isJS")?;
        let kind = match (is_js, cell(&table.relevant_for_js, row, "funcTable.relevantForJS")?) {
            (true, _) => FunctionKind::Guest,
            (false, true) => FunctionKind::Note,
            (false, false) => FunctionKind::Native,
        };
        Ok(profile.functions.add(Function {
            name: string(*cell(&table.name, row, "funcTable.name")?)?,
            kind,
            file: cell(&table.source, row, "funcTable.source")?.map(source).transpose()?,
            line: *cell(&table.line_number, row, "funcTable.lineNumber")?,
            column: *cell(&table.column_number, row, "funcTable.columnNumber")?,
            library,
        }))
    };
    (0..table.length).map(function).collect()
}

fn frames(
    file: &schema::File,
    functions: &[Id<Function>],
    categories: &[Category],
    profile: &mut Profile,
) -> Result<Vec<Id<Frame>>> {
    let table = &file.shared.frame_table;
    let function = |index: &usize| cell(functions, *index, "funcTable").copied();
    let optimizations: FxHashMap<_, _> = file.skink.frame_optimizations.iter().copied().collect();
    let frame = |row| {
        let optimization = optimizations.get(&row).copied();
        optimization
            .map(|index| cell(&file.skink.decisions.optimizations, index as usize, "optimizations"))
            .transpose()?;
        let category_row = *cell(&table.category, row, "frameTable.category")?;
        let category = cell(&file.meta.categories, category_row, "categories")?;
        let tier = match *cell(&table.subcategory, row, "frameTable.subcategory")? {
            0 => None,
            index => {
                Some(profile.tiers.add(Tier(cell(&category.subcategories, index, "subcategories")?.clone())))
            }
        };
        let inlining = match *cell(&table.native_symbol, row, "frameTable.nativeSymbol")? {
            None => None,
            Some(symbol) => Some(Inlining {
                host: function(cell(&file.skink.symbol_functions, symbol, "skink.symbolFunctions")?)?,
                depth: *cell(&table.inline_depth, row, "frameTable.inlineDepth")?,
            }),
        };
        Ok(profile.frames.add(Frame {
            function: function(cell(&table.func, row, "frameTable.func")?)?,
            category: categories[category_row],
            tier,
            line: *cell(&table.line, row, "frameTable.line")?,
            column: None,
            inlining,
            optimization,
        }))
    };
    (0..table.length).map(frame).collect()
}

fn stacks(table: &schema::Stacks, frames: &[Id<Frame>], profile: &mut Profile) -> Result<Vec<Id<Stack>>> {
    let mut stacks = Vec::with_capacity(table.frame.len());
    for row in 0..table.length {
        let parent = match *cell(&table.prefix_offset, row, "stackTable.prefixOffset")? {
            0 => None,
            offset if offset <= row => Some(stacks[row - offset]),
            _ => return Err(ReadError::Damaged(format!("the parent of stack {row} lies before the first"))),
        };
        let frame = *cell(frames, *cell(&table.frame, row, "stackTable.frame")?, "frameTable")?;
        stacks.push(profile.stacks.add(Stack { parent, frame }));
    }
    Ok(stacks)
}

fn categories(file: &schema::File, profile: &mut Profile) -> Result<Vec<Category>> {
    let all = file.meta.categories.iter().map(|category| profile.categories.add(&category.name));
    all.collect::<Option<_>>().ok_or_else(|| {
        ReadError::Damaged(format!("it has more than {} categories of its own", Categories::MOST_OWN))
    })
}

fn thread(file: &schema::File, thread: &schema::Thread, measure: &Measure, ids: &Ids) -> Result<Thread> {
    let other = |other: &schema::OtherSamples| {
        if other.measure == *measure {
            return Err(ReadError::Damaged("a thread has two tables of samples for one measure".to_owned()));
        }
        Ok((other.measure.clone(), decode_samples(&other.samples, &other.measure, ids)?))
    };
    Ok(Thread {
        pid: id(&thread.pid)?,
        tid: id(&thread.tid)?,
        start_us: microseconds(thread.register_time)?,
        end_us: microseconds(thread.unregister_time)?,
        samples: decode_samples(&thread.samples, measure, ids)?,
        other_samples: thread.other_samples.iter().map(other).collect::<Result<_>>()?,
        markers: decode_markers(&thread.markers, &file.shared.string_array, ids.categories, ids.functions)?,
        process: thread.process_name.clone(),
        name: thread.name.clone(),
    })
}

//! Many synchronous calls to the file system, or many processes that are started and awaited.

use skink_profile::{Function, FunctionKind};

use crate::calls::{Call, by_function, contains_any, time_us};
use crate::finding::{Finding, Kind};
use crate::work::Work;

const NOTABLE_PERCENT: u64 = 10;
/// Small reads and writes spend at least this share of their time outside the transfer itself. Large ones do not.
const LEAST_OVERHEAD_PERCENT: u64 = 2;
const FILES: [&str; 2] = ["node:fs", "node:child_process"];

fn is_synchronous(function: &Function) -> bool {
    function.kind == FunctionKind::Guest
        && function.name.ends_with("Sync")
        && function.file.as_deref().is_some_and(|file| FILES.contains(&file))
}

pub fn find(work: &Work) -> Vec<Finding> {
    let mut calls = work.calls(is_synchronous);
    // Node.js reads files for `require` and `console.log` too, which is not the user's call.
    calls.retain(|call| {
        work.below(call.user, call.entry)
            .skip(1)
            .all(|stack| work.function_at(stack).kind != FunctionKind::Guest)
    });
    by_function(calls).filter_map(|calls| finding(work, &calls)).collect()
}

fn finding(work: &Work, calls: &[Call]) -> Option<Finding> {
    // One large file is read in many pieces, but is opened only once.
    let request = |call: &Call| {
        let mut names = work.callees(call).map(|callee| &*callee.name);
        let request = names.find(|name| name.starts_with("uv_fs_") || *name == "uv_spawn")?;
        (request != "uv_fs_read" || work.function_at(call.entry).name == "readSync").then_some(request)
    };
    if !work.is_notable(time_us(calls), NOTABLE_PERCENT) || !work.is_repeated(calls, request) {
        return None;
    }
    let (at, name) = (work.hottest_line_of(calls)?, work.main_entry(calls));
    let name = name.rsplit('.').next()?;
    let transferring = calls.iter().filter(|call| work.passes_through(call, &["uv_fs_read", "uv_fs_write"]));
    let outside_us = time_us(calls) - transferring.map(|call| call.spent.us).sum::<u64>();
    if ["readSync", "writeSync"].contains(&name) && 100 * outside_us < LEAST_OVERHEAD_PERCENT * time_us(calls)
    {
        return None;
    }
    let (cost, fix) = if contains_any(name, &["spawn", "exec"]) {
        ("starts a process", "Give one process the whole batch, or do the work in this process.")
    } else if name == "writeFileSync" {
        (
            "enters the kernel",
            "Write each file once, when its content is complete. If the paths all differ, `fs.promises` lets other work run meanwhile, but saves no CPU time.",
        )
    } else if contains_any(name, &["write", "append"]) {
        ("enters the kernel", "Collect the output, and write it in a few large pieces or through a stream.")
    } else if name == "readSync" {
        ("enters the kernel", "Read large pieces into a buffer, and take the small ones from there.")
    } else if contains_any(name, &["read", "stat", "exists", "access", "realpath", "open", "close"]) {
        (
            "enters the kernel",
            "Ask about each path once, and keep the answer. If the paths all differ, `fs.promises` lets other work run meanwhile, but saves no CPU time.",
        )
    } else {
        return None;
    };
    let title = format!("{} calls {name} again and again", work.name(at.function));
    let explanation = format!("Each call {cost}, and the thread can do nothing else until that is done.");
    let related = work.called_by(&work.callers_of(calls));
    Some(Finding { related, ..Finding::new(Kind::SyncIo, title, at, time_us(calls), explanation, fix) })
}

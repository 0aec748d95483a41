//! Answers the requests of JavaScript's probes. JavaScript leaves each request in the thread's mailbox, since passing
//! arguments would cost as much as the call itself.

use std::sync::atomic::Ordering::Relaxed;

use skink_trace_memory::Word;

use super::Engine;
use crate::key;
use crate::session::{self, Session};
use crate::thread::{self, Local};

const ENTER: u32 = 0;
const LEAVE: u32 = 1;
const SUSPEND: u32 = 2;
const RESUME: u32 = 3;
const COUNT: u32 = 4;
const BEGIN_CALIBRATION: u32 = 5;
const END_LAP: u32 = 6;
const END_CALIBRATION: u32 = 7;
/// Like `ENTER`, and also answers with the clock.
const ENTER_ASYNC: u32 = 8;
/// The same for the body of an async generator, whose call has already been counted.
const START_ASYNC: u32 = 9;
/// Like `LEAVE`, and also adds up the time that has elapsed since one of those two.
const LEAVE_ASYNC: u32 = 10;

/// Answers the request in the mailbox. A token is a depth plus one, so that JavaScript treats it as truthy.
#[inline(always)]
pub fn answer(engine: Engine) {
    let is_done = thread::known_local().is_some_and(|local| {
        let mailbox = &local.mailbox;
        let (argument, cost) = (mailbox.argument.load(Relaxed), mailbox.cost.load(Relaxed));
        local.try_fast_path(|writer| match mailbox.request.load(Relaxed) {
            ENTER => {
                mailbox.answer.store(writer.depth() as u32 + 1, Relaxed);
                writer.enter_quickly(key::of_id(argument), cost)
            }
            LEAVE => writer.leave_quickly(|_, depth| depth + 1 == argument as usize, cost),
            _ => false,
        })
    });
    if !is_done {
        answer_slowly(engine);
    }
}

/// Fast path for the entry and the final exit of an async function. It is apart from [`answer`], which it would slow
/// down. Returns `false` if the slow path is needed.
#[inline(always)]
fn answer_async(local: &Local, request: u32, argument: u32, cost: u64) -> bool {
    let mailbox = &local.mailbox;
    local.try_fast_path(|writer| {
        if request == ENTER_ASYNC {
            mailbox.answer.store(writer.depth() as u32 + 1, Relaxed);
            let is_done = writer.enter_quickly(key::of_id(argument), cost);
            mailbox.set_time(writer.last_probe() as i64);
            return is_done;
        }
        let Some(tally) = writer.tally_at((argument as usize).wrapping_sub(1)) else { return false };
        let is_done = writer.leave_quickly(|_, depth| depth + 1 == argument as usize, cost);
        if is_done {
            writer.add_elapsed(tally, mailbox.time() as u64);
        }
        is_done
    })
}

#[inline(never)]
fn answer_slowly(engine: Engine) {
    let local = thread::local();
    let mailbox = &local.mailbox;
    let (request, argument) = (mailbox.request.load(Relaxed), mailbox.argument.load(Relaxed));
    let cost = mailbox.cost.load(Relaxed);
    match request {
        ENTER_ASYNC | LEAVE_ASYNC if answer_async(local, request, argument, cost) => {}
        ENTER | RESUME => {
            let spent = (request == RESUME).then(|| mailbox.time());
            let depth = local.enter(key::of_id(argument), spent, cost);
            mailbox.answer.store(depth.map_or(0, |depth| depth as u32 + 1), Relaxed);
        }
        LEAVE | SUSPEND => {
            let spent = local.leave(|_| (argument as usize).checked_sub(1), request == SUSPEND, cost);
            if request == SUSPEND {
                mailbox.set_time(spent);
            }
        }
        ENTER_ASYNC | START_ASYNC => {
            let depth = local.enter(key::of_id(argument), (request == START_ASYNC).then_some(0), cost);
            let began = local.with_writer(false, |writer| writer.last_probe()).unwrap_or(0);
            mailbox.answer.store(depth.map_or(0, |depth| depth as u32 + 1), Relaxed);
            mailbox.set_time(began as i64);
        }
        LEAVE_ASYNC => {
            let Some(depth) = (argument as usize).checked_sub(1) else { return };
            let began = mailbox.time() as u64;
            let tally = local.with_writer(false, |writer| writer.tally_at(depth)).flatten();
            local.leave(|_| Some(depth), false, cost);
            if let Some(tally) = tally {
                local.with_writer(false, |writer| writer.add_elapsed(tally, began));
            }
        }
        _ => {
            if let Some(session) = session::get() {
                answer_rare(session, engine, request, argument);
            }
        }
    }
}

#[inline(never)]
fn answer_rare(session: &Session, engine: Engine, request: u32, argument: u32) {
    let local = thread::local();
    let cost: &Word = match engine {
        Engine::Node => &session.header.node_cost,
        Engine::Gjs => &session.header.gjs_cost,
    };
    match request {
        COUNT => {
            _ = local.with_writer(true, |writer| writer.count(local.mailbox.current.load(Relaxed), argument))
        }
        BEGIN_CALIBRATION => {
            local.mailbox.answer.store(local.begin_calibration(session, cost).into(), Relaxed)
        }
        END_LAP => local.end_lap(session, argument.into()),
        END_CALIBRATION => {
            local.end_calibration(cost);
            local.mailbox.cost.store(cost.get(), Relaxed);
        }
        _ => {}
    }
}

/// Returns the hash table in which this thread's JavaScript counts its calls, with a power of two of slots. Returns
/// `None` if calls are timed.
pub fn edge_slots(session: &Session) -> Option<*mut [u8]> {
    const SLOT_WORDS: usize = 2;
    let wanted = if session.arena.is_half_full() { 1 << 8 } else { 1 << 16 };
    let thread =
        thread::local().with_writer(false, |writer| writer.thread()).filter(|_| !session.is_timed())?;
    if thread.edge_slot_count.get() == 0 {
        thread.edge_slots.set(session.arena.take_words(wanted * SLOT_WORDS)?.0);
        thread.edge_slot_count.set(wanted as u32);
    }
    let words =
        session.arena.words(thread.edge_slots.get(), thread.edge_slot_count.get() as usize * SLOT_WORDS)?;
    Some(std::ptr::slice_from_raw_parts_mut(words.as_ptr().cast_mut().cast(), size_of_val(words)))
}

/// A record of which calls are under way. An exception leaves a module's top level without running a probe, and
/// restoring this closes the calls that it left open.
pub struct OpenCalls {
    depth: Option<usize>,
    current: u32,
}

impl OpenCalls {
    pub fn now() -> Self {
        let local = thread::local();
        OpenCalls {
            depth: local.with_writer(false, |writer| writer.depth()),
            current: local.mailbox.current.load(Relaxed),
        }
    }

    pub fn restore(self) {
        let local = thread::local();
        local.mailbox.current.store(self.current, Relaxed);
        local.leave(|_| self.depth, false, 0);
    }
}

/// Returns the calling thread's mailbox, which outlives the thread's engine.
pub fn mailbox_memory() -> *mut [u8] {
    let mailbox = &thread::local().mailbox;
    std::ptr::slice_from_raw_parts_mut(std::ptr::from_ref(mailbox).cast_mut().cast(), size_of_val(mailbox))
}

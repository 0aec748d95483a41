//! Parses a thread's `status` file in `/proc`.

use crate::proc::status_field;

pub struct Status {
    pub state: char,
    pub switches: u64,
    pub has_handler: bool,
    /// This is false if the thread blocks the signal, or if its user's signal queue is full. The kernel would then
    /// deliver the signal without the request.
    pub can_take_request: bool,
}

impl Status {
    pub fn parse(text: &str, signal: i32) -> Option<Self> {
        let field = |name| status_field(text, name);
        let has_signal = |name| Some(u64::from_str_radix(field(name)?, 16).ok()? >> (signal - 1) & 1 == 1);
        let (queued, most) = field("SigQ")?.split_once('/')?;
        Some(Status {
            state: field("State")?.chars().next()?,
            switches: field("voluntary_ctxt_switches")?.parse().ok()?,
            has_handler: has_signal("SigCgt")?,
            can_take_request: !has_signal("SigBlk")? && queued.parse::<u64>().ok()? < most.parse().ok()?,
        })
    }
}

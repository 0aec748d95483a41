//! A description of code, and the checks that it must pass.

use skink_abi::MAX_MESSAGE_BYTES;
use skink_abi::message::{self, Message};
use skink_sampler::now_ns;

use crate::error::ensure;
use crate::handler::unwind_rules::UnwindRules;
use crate::registry::{self, CodeEntry, Description, truncate};
use crate::{Code, Error, Function, InlinedCall, Optimization, Site, Step, link};

/// One of a JIT's compilers, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tier<'a> {
    /// A tier that hot code should not stay in.
    Baseline(&'a str),
    /// A tier that hot code should end up in.
    Optimizing(&'a str),
}

/// A JIT's description of one piece of machine code. Offsets count from the code's start.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CodeInfo<'a> {
    subject: Subject<'a>,
    inlined: &'a [InlinedCall<'a>],
    positions: &'a [(u32, Site)],
    optimizations: &'a [Optimization<'a>],
    steps: &'a [(u32, Step)],
    frame_sizes: &'a [(u32, u32)],
}

#[derive(Clone, Copy, Debug)]
enum Subject<'a> {
    Function(&'a Function, Tier<'a>),
    Stub(&'a str),
}

impl<'a> CodeInfo<'a> {
    /// Describes a guest function's code.
    pub fn function(function: &'a Function, tier: Tier<'a>) -> Self {
        CodeInfo { subject: Subject::Function(function, tier), ..Self::stub("") }
    }

    /// Describes the JIT's own code, such as a trampoline into or out of guest code. It can have unwind rules, but no
    /// sites.
    pub fn stub(name: &'a str) -> Self {
        let (inlined, positions, optimizations, steps, frame_sizes) = Default::default();
        CodeInfo { subject: Subject::Stub(name), inlined, positions, optimizations, steps, frame_sizes }
    }

    /// Sets the inlined calls that [`Site::inside`] refers to, in any order.
    pub fn inlined(self, inlined: &'a [InlinedCall<'a>]) -> Self {
        CodeInfo { inlined, ..self }
    }

    /// Sets the map from code to source, in ascending order. Each site applies from its offset until the next. A
    /// caller's frame is looked up inside its call instruction.
    pub fn positions(self, positions: &'a [(u32, Site)]) -> Self {
        CodeInfo { positions, ..self }
    }

    /// Sets what the compiler saw and tried, for `skink explain`.
    pub fn optimizations(self, optimizations: &'a [Optimization<'a>]) -> Self {
        CodeInfo { optimizations, ..self }
    }

    /// Sets the code's unwind rules, in ascending order. Each applies from its offset until the next.
    ///
    /// Code without rules must keep the architecture's usual frame record.
    pub fn steps(self, steps: &'a [(u32, Step)]) -> Self {
        CodeInfo { steps, ..self }
    }

    /// Sets the frame sizes of code without a frame pointer. Each pair is the offset of a return address, in ascending
    /// order, and the size of the frame during that call, as for [`Step::from_stack_pointer`].
    ///
    /// Between calls, where no unwind rule applies, Skink reads the instructions up to the next call or return.
    pub fn frame_sizes(self, frame_sizes: &'a [(u32, u32)]) -> Self {
        CodeInfo { frame_sizes, ..self }
    }

    /// Registers the code. Call it once the code is in place and before it runs, from any thread. The result borrows
    /// nothing from `self`.
    pub fn register(&self, start: *const u8, length: usize) -> Result<Code, Error> {
        ensure(length > 0, || "the range of the code is empty".to_owned())?;
        let bytes =
            u32::try_from(length).map_err(|_| Error::Invalid("the code is longer than 4 GiB".to_owned()))?;
        self.check_sites()?;
        let of_size = |&(offset, size): &(u32, u32)| (offset, Step::from_stack_pointer(size));
        let unwind_rules = UnwindRules {
            from_offsets: checked_steps(self.steps.iter().copied())?,
            at_calls: checked_steps(self.frame_sizes.iter().map(of_size))?,
        };
        check_offsets(self.positions, bytes, "positions")?;
        check_offsets(self.steps, bytes, "steps")?;
        check_offsets(self.frame_sizes, bytes, "frame sizes")?;

        link::get();
        let (id, compiled_ns) = (registry::new_id(), now_ns());
        let description = Description::new(id, &self.message(id, bytes, compiled_ns));
        ensure(description.message.len() <= MAX_MESSAGE_BYTES, || {
            format!("the code's maps take more than {} KiB: register it in parts", MAX_MESSAGE_BYTES >> 10)
        })?;
        Code::register(CodeEntry { description, unwind_rules }, start, bytes, self.inlined.len(), compiled_ns)
    }

    fn check_sites(&self) -> Result<(), Error> {
        let has_sites =
            !(self.inlined.is_empty() && self.positions.is_empty() && self.optimizations.is_empty());
        ensure(!has_sites || matches!(self.subject, Subject::Function(..)), || {
            "a stub has no inlined calls, positions or optimizations".to_owned()
        })?;
        let sites = (self.inlined.iter().map(|call| call.site))
            .chain(self.positions.iter().map(|&(_, site)| site))
            .chain(self.optimizations.iter().map(|record| record.site));
        let highest = sites.filter_map(|site| site.0?.inside).max();
        ensure(highest.is_none_or(|index| (index as usize) < self.inlined.len()), || {
            format!(
                "a site is inside inlined call {}, and there are {}",
                highest.unwrap_or(0),
                self.inlined.len()
            )
        })?;

        const MAX_DEPTH: usize = 255;
        let caller = |&index: &usize| Some(self.inlined[index].site.0?.inside? as usize);
        let endless = (0..self.inlined.len())
            .find(|&index| std::iter::successors(Some(index), caller).nth(MAX_DEPTH).is_some());
        ensure(endless.is_none(), || {
            format!(
                "inlined call {} is in a cycle, or more than {MAX_DEPTH} calls deep",
                endless.unwrap_or(0)
            )
        })
    }

    fn message(&self, id: u64, bytes: u32, compiled_ns: u64) -> Message<'a> {
        let (function, tier @ (Tier::Baseline(name) | Tier::Optimizing(name))) = match self.subject {
            Subject::Function(function, tier) => (function, tier),
            Subject::Stub(name) => return Message::Stub { id, name: truncate(name) },
        };
        Message::Code(message::Code {
            id,
            function: function.to_message(),
            tier: truncate(name),
            is_optimized: matches!(tier, Tier::Optimizing(_)),
            compiled_ns,
            bytes,
            inlined: self
                .inlined
                .iter()
                .map(|call| (call.callee.to_message(), call.site.or_unknown()))
                .collect(),
            positions: self.positions.iter().map(|&(offset, site)| (offset, site.0)).collect(),
            optimizations: self.optimizations.iter().copied().map(Optimization::to_message).collect(),
        })
    }
}

fn checked_steps(
    steps: impl Iterator<Item = (u32, Step)>,
) -> Result<Box<[(u32, skink_abi::UnwindRule)]>, Error> {
    steps.map(|(offset, step)| Ok((offset, step.checked()?))).collect()
}

fn check_offsets<T>(rows: &[(u32, T)], bytes: u32, name: &str) -> Result<(), Error> {
    ensure(rows.is_sorted_by_key(|(offset, _)| offset), || format!("the {name} are not in ascending order"))?;
    let last = rows.last().map_or(0, |&(offset, _)| offset);
    ensure(last <= bytes, || format!("the {name} go up to offset {last}, and the code has {bytes} bytes"))
}

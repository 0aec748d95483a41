//! The unwind rules that a JIT gives for its code. The public API calls one a *step*.

use crate::Error;

/// An unwind rule: how to find a frame's caller.
///
/// ```text
/// caller's stack pointer = (stack pointer or frame pointer) + bytes
/// return address         = *(caller's stack pointer + return_address_at)
/// caller's frame pointer = *(caller's stack pointer + frame_pointer_at), or else unchanged
/// ```
///
/// Both offsets are multiples of 8, from -1024 to 1016, and not 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Step {
    is_from_frame_pointer: bool,
    bytes: i64,
    return_address: Option<i32>,
    frame_pointer: Option<i32>,
}

impl Step {
    /// Returns the rule for a frame of a known size. That includes the return address, which is in its last word.
    pub const fn from_stack_pointer(bytes: u32) -> Self {
        Step {
            is_from_frame_pointer: false,
            bytes: bytes as i64,
            return_address: Some(-8),
            frame_pointer: None,
        }
    }

    /// Returns the rule for a frame record. The usual one of x86_64 is
    /// `Step::from_frame_pointer(16).frame_pointer_at(-16)`.
    pub const fn from_frame_pointer(bytes: i32) -> Self {
        Step { is_from_frame_pointer: true, bytes: bytes as i64, ..Self::from_stack_pointer(0) }
    }

    /// Sets where the return address is saved, in place of -8.
    pub const fn return_address_at(self, offset: i32) -> Self {
        Step { return_address: Some(offset), ..self }
    }

    /// Says that the return address is still in the link register, on an architecture that has one.
    pub const fn return_address_in_register(self) -> Self {
        Step { return_address: None, ..self }
    }

    /// Sets where the caller's frame pointer is saved, for a frame that has changed the register.
    pub const fn frame_pointer_at(self, offset: i32) -> Self {
        Step { frame_pointer: Some(offset), ..self }
    }

    pub(super) fn checked(self) -> Result<skink_abi::UnwindRule, Error> {
        let slot = |offset: Option<i32>| {
            let Some(offset) = offset else { return Ok(0) };
            i8::try_from(offset / 8).ok().filter(|&slot| slot != 0 && offset % 8 == 0).ok_or_else(|| {
                Error::Invalid(format!(
                    "a step's offset must be a multiple of 8 from -1024 to 1016, and not 0: {offset}"
                ))
            })
        };
        let too_large = |_| Error::Invalid(format!("a frame cannot have {} bytes", self.bytes));
        Ok(skink_abi::UnwindRule {
            frame_bytes: self.bytes.try_into().map_err(too_large)?,
            is_from_frame_pointer: self.is_from_frame_pointer,
            return_address_slot: slot(self.return_address)?,
            frame_pointer_slot: slot(self.frame_pointer)?,
        })
    }
}

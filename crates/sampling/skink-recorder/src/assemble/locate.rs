//! Ties each frame of a sample to the code that was there, and decides what the handler could not.

use std::rc::Rc;

use skink_symbols::NativeAddress;
use skink_wire::record::ImageId;
use skink_wire::{CodeOffset, Frame, FrameKind, MachineFrame, NamedFrame};

use crate::code::{Code, Role};
use crate::decoder::Decoder;
use crate::image::Image;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Place {
    Native(NativeAddress),
    /// With the offset into it.
    Engine(Rc<Code>, u64),
    /// A frame that its engine named.
    Named {
        code: Rc<Code>,
        line: Option<u32>,
        is_inlined: bool,
    },
    Unknown,
    UnknownCode(u64),
    Cut,
    /// Stands for the frames that the walk did not reach.
    Incomplete,
    Note(&'static str),
}

pub struct Located {
    /// Leaf first.
    pub places: Vec<Place>,
    pub reached_root: bool,
}

/// Finds one process's code.
pub struct Lookup<'a> {
    pub id: ImageId,
    pub image: &'a Image,
    pub decoders: &'a [Box<dyn Decoder>],
}

impl Lookup<'_> {
    fn by_id(&self, CodeOffset { id, offset }: CodeOffset) -> Place {
        let described = self.image.descriptions.get(&id);
        described.map_or(Place::Unknown, |described| {
            Place::Engine(described.code_at(offset).clone(), offset.into())
        })
    }

    fn by_address(&self, address: u64) -> Option<Place> {
        let find = |address| self.decoders.iter().find_map(|decoder| decoder.code_at(self.id, address));
        // A deoptimized frame returns to a stub's first instruction, so its address lies just before the stub.
        let entered = || find(address.checked_add(1)?).filter(|(code, _)| code.role != Role::Compiled);
        find(address).or_else(entered).map(|(code, offset)| Place::Engine(code, offset))
    }

    /// The frame's machine code, and the bytecode that its slots hold if it has any.
    fn generated(&self, frame: MachineFrame) -> Option<(Place, Option<Place>)> {
        match frame.code.map(|code| self.by_id(code)) {
            Some(bytecode) if role(&bytecode) == Some(Role::Bytecode) => match self.by_address(frame.address)
            {
                Some(machine_code) => Some((machine_code, Some(bytecode))),
                None => Some((bytecode, None)),
            },
            Some(described) => Some((described, None)),
            None => self.by_address(frame.address).map(|machine_code| (machine_code, None)),
        }
    }

    fn named(&self, NamedFrame { id, line, is_inlined }: NamedFrame) -> Place {
        self.image.descriptions.get(&id).map_or(Place::Unknown, |described| Place::Named {
            code: described.code.clone(),
            line: (line > 0).then_some(line),
            is_inlined,
        })
    }
}

impl Located {
    pub fn new(encoded: &[u8], reached_root: bool, lookup: &Lookup) -> Self {
        // Each with the bytecode that its slots hold.
        let mut frames: Vec<(Place, Option<Place>)> = Vec::with_capacity(encoded.len() / 8);
        for frame in Frame::decode_all(encoded) {
            let frame = match frame {
                Frame::UNKNOWN => (Place::Unknown, None),
                Frame::Cut => (Place::Cut, None),
                Frame::Named(named) => (lookup.named(named), None),
                Frame::Machine(machine) => {
                    let native =
                        || Some((Place::Native(lookup.image.native_address(machine.address)?), None));
                    let found = match machine.kind {
                        FrameKind::Described => native(),
                        FrameKind::Undescribed => lookup.generated(machine).or_else(native),
                        // Only an engine's code calls a stub that builds no frame.
                        FrameKind::Guessed => match (frames.last_mut(), lookup.generated(machine)) {
                            (Some((callee, slots)), Some(caller)) if may_be_frameless(callee) => {
                                *slots = None;
                                Some(caller)
                            }
                            _ => continue,
                        },
                    };
                    found.unwrap_or((Place::UnknownCode(machine.address), None))
                }
            };
            frames.push(frame);
        }

        let places = frames.iter().enumerate().filter_map(|(index, (place, slots))| match role(place) {
            Some(Role::Interpreter) => Some(slots.as_ref().unwrap_or(place).clone()),
            // A handler is part of the interpreted function. If that frame was not found behind it, the
            // handler has no frame of its own, and the slots that were read for it are that function's.
            Some(Role::BytecodeHandler) => {
                let caller = frames.get(index + 1).and_then(|(caller, slots)| match role(caller) {
                    Some(Role::Interpreter) => Some(slots.as_ref().and_then(code_of)),
                    Some(Role::Bytecode) => Some(code_of(caller)),
                    _ => None,
                });
                let own = slots.as_ref().filter(|slots| code_of(slots) != caller.flatten());
                own.or(caller.is_none().then_some(place)).cloned()
            }
            _ => Some(place.clone()),
        });
        let mut places: Vec<_> = places.collect();
        move_into_interpreter(&mut places);
        Located { places, reached_root }
    }

    pub fn depth(&self) -> usize {
        self.places.len()
    }

    /// Code that may yet be reported, or that a JIT's file may name.
    pub fn has_unknown_code(&self) -> bool {
        self.places.iter().any(|place| matches!(place, Place::UnknownCode(_)))
    }

    pub fn fill_in_late_code(&mut self, lookup: &Lookup) {
        for place in &mut self.places {
            if let Place::UnknownCode(address) = *place
                && let Some(found) = lookup.by_address(address)
                && code_of(&found).is_some_and(|code| code.may_be_late)
            {
                *place = found;
            }
        }
    }
}

/// An engine that lists its own frames puts interpreted ones in the native frame that called its interpreter. They belong
/// in the interpreter's own, or that would have all their self time.
fn move_into_interpreter(places: &mut [Place]) {
    let is_interpreted =
        |place: &Place| matches!(place, Place::Named { code, .. } if code.role == Role::Bytecode);
    let mut index = 0;
    while index < places.len() {
        let count = places[index + 1..].iter().take_while(|place| is_interpreted(place)).count();
        if matches!(places[index], Place::Native(_)) {
            places[index..=index + count].rotate_left(1);
        }
        index += count + 1;
    }
}

/// Whether the frame after this one may be a guess. A guest function always builds its frame.
fn may_be_frameless(callee: &Place) -> bool {
    let Place::Engine(code, offset) = callee else { return true };
    code.role != Role::Compiled && code.leaves_its_stack_at.is_none_or(|start| *offset < start)
}

fn code_of(place: &Place) -> Option<&Rc<Code>> {
    if let Place::Engine(code, _) = place { Some(code) } else { None }
}

fn role(place: &Place) -> Option<Role> {
    code_of(place).map(|code| code.role)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v8::builtin;

    #[test]
    fn a_guess_stands_as_a_stub_returns_but_not_as_it_passes_an_exception() {
        let entry = Rc::new(builtin(Some("CEntry_Return1"), 0, false, 180));
        let is_guess_kept = |offset| may_be_frameless(&Place::Engine(entry.clone(), offset));
        assert_eq!([is_guess_kept(86), is_guess_kept(170)], [true, false]);
    }
}

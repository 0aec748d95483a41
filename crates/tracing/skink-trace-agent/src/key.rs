//! A key identifies a function to a thread's writer. It is the id of a defined function, or the address of machine
//! code.

use skink_trace_memory::Ref;
use skink_trace_memory::records::Function;

const IS_ID: u64 = 1 << 63;
const ADDRESS_BITS: u32 = 48;
const ADDRESS: u64 = (1 << ADDRESS_BITS) - 1;

pub enum Key {
    Id(Ref<Function>),
    Address(u64),
}

#[inline(always)]
pub fn of_id(id: u32) -> u64 {
    IS_ID | u64::from(id)
}

/// `unloads` is the number of libraries unloaded so far. It is part of the key because a later library may reuse the
/// address.
#[inline(always)]
pub fn of_address(address: u64, unloads: u64) -> u64 {
    (address | unloads << ADDRESS_BITS) & !IS_ID
}

#[inline(always)]
pub fn has_address(key: u64, address: u64) -> bool {
    key & (IS_ID | ADDRESS) == address & ADDRESS
}

pub fn meaning(key: u64) -> Key {
    if key & IS_ID != 0 { Key::Id(Ref::at(key as u32)) } else { Key::Address(key & ADDRESS) }
}

pub fn define(key: u64) -> Ref<Function> {
    match meaning(key) {
        Key::Id(function) => function,
        Key::Address(address) => crate::native_function::define(address).unwrap_or(Ref::NONE),
    }
}

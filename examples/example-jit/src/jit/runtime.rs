//! The calls between Rust and generated code. Nothing unwinds through them: an exception waits in the
//! [`Jit`](super::Jit), while each frame returns [`UNWINDING`].

#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr, slice};

use skink::probe::Probe;

use super::Jit;
use super::abi::{Returned, UNWINDING};
use super::bailout::Handover;
use crate::bytecode::{DefinitionId, NameId, Position};
use crate::value::{Operator, Type, Value};
use crate::vm::{Exception, Outcome, Vm};

type EntryStub = unsafe extern "C" fn(&Vm, NameId, usize, *const Value, usize) -> Returned;

pub fn enter(vm: &Vm, name: NameId, arguments: &[Value], depth: usize) -> Outcome {
    assert_eq!(arguments.len(), vm.knowledge.program.names[name].arity);
    let (jit, code) = (jit_of(vm), vm.knowledge.bindings[name].entry.load(Relaxed));
    let stub = ptr::with_exposed_provenance::<u8>(jit.stubs.entry(name));
    jit.activations.update(|count| count + 1);
    // SAFETY: The stub was generated with this signature, and for as many arguments as there are. A binding
    // holds code of that arity, and no code is freed during an activation.
    let returned =
        unsafe { mem::transmute::<*const u8, EntryStub>(stub)(vm, name, depth, arguments.as_ptr(), code) };
    jit.activations.update(|count| count - 1);
    match returned.tag {
        UNWINDING => Err(take_exception(vm)),
        tag if tag == Type::Integer as u64 => Ok(Value::Integer(returned.bits as i64)),
        _ => Ok(Value::Float(f64::from_bits(returned.bits))),
    }
}

/// # Safety
///
/// `arguments` points to `count` values.
pub unsafe extern "C" fn call(
    vm: &Vm,
    name: NameId,
    depth: usize,
    arguments: *const Value,
    count: usize,
) -> Returned {
    // SAFETY: The exit stub has spilled them into its frame, which outlives this call.
    let arguments = unsafe { slice::from_raw_parts(arguments, count) };
    to_generated_code(vm, vm.call(name, arguments, depth))
}

/// # Safety
///
/// `values` points to `count` values.
pub unsafe extern "C" fn bail_out(
    vm: &Vm,
    serial: usize,
    exit: usize,
    values: *const Value,
    count: usize,
) -> Box<Handover> {
    // SAFETY: The exit has spilled them into its frame, which outlives this call.
    let values = unsafe { slice::from_raw_parts(values, count) };
    let handover = Box::new(jit_of(vm).bail_out(serial, exit, values));
    vm.tracking.handing_over();
    handover
}

pub extern "C" fn resume(vm: &Vm, handover: Box<Handover>, depth: usize) -> Returned {
    to_generated_code(vm, handover.resume(vm, depth))
}

pub extern "C" fn binary(operator: Operator, [left, right]: &[Value; 2]) -> Returned {
    operator.apply(*left, *right).into()
}

pub extern "C" fn throw(vm: &Vm, value: &Value, line: usize, column: usize) {
    let position = Position { line: line as u32, column: column as u32 };
    jit_of(vm).exception.set(Some(Exception::Thrown(*value, position)));
}

pub extern "C" fn catch(vm: &Vm) -> Returned {
    take_exception(vm).value().into()
}

pub extern "C" fn print(vm: &Vm, value: &Value) {
    vm.print(*value);
}

pub extern "C" fn push(vm: &Vm, value: &Value) {
    vm.push(*value);
}

pub extern "C" fn pop(vm: &Vm) -> Returned {
    vm.pop().into()
}

pub extern "C" fn define(vm: &Vm, definition: DefinitionId) {
    vm.define(definition);
}

pub extern "C" fn enter_probe(probe: &Probe) {
    probe.enter();
}

pub extern "C" fn leave_probe(probe: &Probe) {
    probe.leave();
}

pub extern "C" fn calling(vm: &Vm, name: NameId, line: usize) {
    vm.tracking.calling(&vm.knowledge, name, line as u32);
}

pub extern "C" fn entered(vm: &Vm, definition: DefinitionId) {
    vm.tracking.entered(definition);
}

pub extern "C" fn leaving(vm: &Vm) {
    vm.tracking.leaving();
}

pub extern "C" fn returned(vm: &Vm) {
    vm.tracking.returned();
}

fn to_generated_code(vm: &Vm, outcome: Outcome) -> Returned {
    outcome.map(Returned::from).unwrap_or_else(|exception| {
        jit_of(vm).exception.set(Some(exception));
        Returned { tag: UNWINDING, bits: 0 }
    })
}

fn take_exception(vm: &Vm) -> Exception {
    jit_of(vm).exception.take().expect("code unwinds only for an exception")
}

fn jit_of<'a>(vm: &'a Vm) -> &'a Jit {
    vm.jit.as_ref().expect("there is no generated code without a JIT")
}

//! The C functions for the guest language's functions.

use skink::Function;
use skink::internal::Depth;

use crate::annotate::enter;
use crate::boundary::{Status, Text, free, given, make, status};

#[unsafe(no_mangle)]
extern "C" fn skink_function_new(
    name: Text,
    file: Text,
    line: u32,
    column: u32,
    made: Option<&mut *mut Function>,
) -> Status {
    make(made, || Ok(Function::new(name.get("the name")?, file.get("the file")?, line, column)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_function_free(function: Option<Box<Function>>) {
    free(function);
}

#[unsafe(no_mangle)]
extern "C" fn skink_interpret_(
    scope: Option<&mut Depth>,
    function: Option<&Function>,
    address: usize,
) -> Status {
    enter(scope, || Ok(given(function, "the function")?.push_at(address)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_not_optimized(function: Option<&Function>, reason: Text) -> Status {
    status(|| {
        given(function, "the function")?.not_optimized(reason.get("the reason")?);
        Ok(())
    })
}

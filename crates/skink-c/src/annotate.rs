//! The C functions for labels, markers and counters.

use std::ptr;
use std::sync::atomic::AtomicBool;

use skink::internal::{self, Depth};
use skink::{Counter, Label, Value, category};

use crate::boundary::{List, Result, Status, Text, free, given, invalid, make, status};

const MAX_FIELDS: usize = 32;

#[unsafe(export_name = "skink_active")]
static ACTIVE: &AtomicBool = &internal::ACTIVE;

/// Pushes a frame into a `skink_scope`, which holds a depth and a word that is not used yet.
#[inline]
pub fn enter(scope: Option<&mut Depth>, push: impl FnOnce() -> Result<Depth>) -> Status {
    status(|| {
        let scope = given(scope, "the scope")?;
        *scope = Depth::NONE;
        *scope = push()?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn skink_label_new(name: Text, category: Text, made: Option<&mut *mut Label>) -> Status {
    make(made, || {
        Ok(Label::new(name.get("the name")?, category.optional("the category")?.unwrap_or(category::NATIVE)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn skink_label_free(label: Option<Box<Label>>) {
    free(label);
}

#[unsafe(no_mangle)]
extern "C" fn skink_label_enter_(scope: Option<&mut Depth>, label: Option<&Label>, address: usize) -> Status {
    enter(scope, || Ok(given(label, "the label")?.push_at(address)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_leave_(scope: Option<&Depth>) {
    if let Some(depth) = scope {
        depth.pop();
    }
}

#[unsafe(no_mangle)]
extern "C" fn skink_scope_here(scope: Option<&mut Depth>) -> Status {
    enter(scope, || Ok(internal::current_depth()))
}

#[unsafe(no_mangle)]
extern "C" fn skink_set_line(scope: Option<&Depth>, line: u32) -> Status {
    status(|| given(scope, "the scope").map(|scope| scope.set_line(line)))
}

#[repr(C)]
struct Field {
    name: Text,
    kind: u32,
    value: FieldValue,
}

#[repr(C)]
union FieldValue {
    integer: i64,
    number: f64,
    text: Text,
}

impl Field {
    #[inline]
    fn get(&self) -> Result<(&str, Value<'_>)> {
        // SAFETY: `kind` says which field of the union is set.
        let value = unsafe {
            match self.kind {
                0 => Value::Integer(self.value.integer),
                1 => Value::Number(self.value.number),
                2 => Value::Text(self.value.text.get("a field's text")?),
                _ => return Err(invalid("a field's kind", "is not known")),
            }
        };
        Ok((self.name.get("a field's name")?, value))
    }
}

#[inline]
fn marker(
    name: Text,
    category: Text,
    fields: List<Field>,
    send: impl FnOnce(&str, &str, &[(&str, Value)]),
) -> Status {
    status(|| {
        let (name, category) =
            (name.get("the name")?, category.optional("the category")?.unwrap_or(category::OTHER));
        match fields.get("the list of fields")? {
            [] => send(name, category, &[]),
            [one] => send(name, category, &[one.get()?]),
            [one, two] => send(name, category, &[one.get()?, two.get()?]),
            many => send(
                name,
                category,
                &many.iter().take(MAX_FIELDS).map(Field::get).collect::<Result<Vec<_>>>()?,
            ),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn skink_mark_(name: Text, category: Text, fields: *const Field, count: usize) -> Status {
    // SAFETY: the header asks for that many fields.
    marker(name, category, unsafe { List::new(fields, count) }, skink::mark)
}

#[unsafe(no_mangle)]
extern "C" fn skink_interval_start_() -> u64 {
    internal::start_interval()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn skink_interval_end_(
    start: u64,
    name: Text,
    category: Text,
    fields: *const Field,
    count: usize,
) -> Status {
    // SAFETY: the header asks for that many fields.
    let fields = unsafe { List::new(fields, count) };
    marker(name, category, fields, |name, category, fields| {
        internal::end_interval(name, category, start, fields)
    })
}

#[unsafe(no_mangle)]
extern "C" fn skink_counter_new(name: Text, made: Option<&mut *mut Counter>) -> Status {
    make(made, || Ok(Counter::new(name.get("the name")?)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_counter_free(counter: Option<Box<Counter>>) {
    free(counter);
}

#[unsafe(no_mangle)]
extern "C" fn skink_counter_set(counter: Option<&Counter>, value: i64) -> Status {
    status(|| given(counter, "the counter").map(|counter| counter.set(value)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_counter_add(counter: Option<&Counter>, change: i64) -> Status {
    status(|| given(counter, "the counter").map(|counter| counter.add(change)))
}

#[unsafe(no_mangle)]
extern "C" fn skink_counter_address(counter: Option<&Counter>) -> *mut i64 {
    counter.map_or(ptr::null_mut(), |counter| counter.as_atomic().as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn skink_set_thread_name(name: Text) -> Status {
    status(|| name.get("the name").map(skink::set_thread_name))
}

//! Overrides virtual functions of one C++ object, by giving it a changed copy of its class's table.

use std::sync::OnceLock;

/// A table is preceded by an offset and its type's information.
const HEADER: usize = 2;
/// No class that is overridden has more virtual functions than this.
const MOST_FUNCTIONS: usize = 12;

pub struct Override(OnceLock<(usize, [usize; HEADER + MOST_FUNCTIONS])>);

impl Override {
    pub const fn new() -> Self {
        Override(OnceLock::new())
    }

    /// Returns `None`, and changes nothing, if the object's class is not that of the first object.
    ///
    /// # Safety
    /// `object` must point at an object with virtual functions. Each replacement must have the type of the function at its index,
    /// and they must be the same in every call.
    pub unsafe fn apply(
        &'static self,
        object: *mut usize,
        replacements: &[(usize, *const ())],
    ) -> Option<()> {
        // SAFETY: the table lies among other constants of its file, so the words after its end can be read too. Other threads may
        // be calling through the object, and get either table.
        unsafe {
            let pointer = core::sync::atomic::AtomicUsize::from_ptr(object);
            let own = pointer.load(core::sync::atomic::Ordering::Relaxed);
            let (original, table) = self.0.get_or_init(|| {
                let mut table =
                    core::ptr::with_exposed_provenance::<[usize; HEADER + MOST_FUNCTIONS]>(own - 8 * HEADER)
                        .read();
                replacements
                    .iter()
                    .for_each(|&(index, function)| table[HEADER + index] = function.expose_provenance());
                (own, table)
            });
            let changed = table[HEADER..].as_ptr().expose_provenance();
            (own == *original || own == changed)
                .then(|| pointer.store(changed, core::sync::atomic::Ordering::Release))
        }
    }

    /// Gives an object its class's own table back, if it has the changed one.
    ///
    /// # Safety
    /// `object` must point at an object with virtual functions.
    pub unsafe fn undo(&self, object: *mut usize) {
        use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        let Some((original, table)) = self.0.get() else { return };
        // SAFETY: as for `apply`.
        _ = unsafe { AtomicUsize::from_ptr(object) }.compare_exchange(
            table[HEADER..].as_ptr().addr(),
            *original,
            Relaxed,
            Relaxed,
        );
    }

    /// Returns the class's own function at an index. Only a replacement may ask.
    pub fn original(&self, index: usize) -> *const () {
        // SAFETY: a replacement is only called once `apply` has found the table.
        self.0.get().map_or(core::ptr::null(), |&(table, _)| unsafe {
            core::ptr::with_exposed_provenance::<*const ()>(table).add(index).read()
        })
    }
}

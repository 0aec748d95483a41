//! Runs the source of the library's code table on loom's atomics.

#[allow(dead_code, unsafe_code)]
#[path = "../../../crates/skink/src/registry/table.rs"]
mod table;

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::thread;

use self::table::Table;

/// Loom fails the test if this value is read before it is initialized, or dropped while it may be read.
struct Watched(UnsafeCell<u64>);

#[allow(unsafe_code)]
// SAFETY: loom checks each access.
unsafe impl Sync for Watched {}

impl Watched {
    fn new(value: u64) -> Self {
        Watched(UnsafeCell::new(value))
    }

    #[allow(unsafe_code)]
    fn get(&self) -> u64 {
        // SAFETY: loom checks each access.
        self.0.with(|value| unsafe { *value })
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.0.with_mut(|_| ());
    }
}

fn table_of(starts: &[u64]) -> Arc<Table<Watched>> {
    let table = Table::new();
    starts.iter().for_each(|&start| table.write().insert(start..start + 10, Watched::new(start)).unwrap());
    Arc::new(table)
}

fn find(table: &Table<Watched>, address: u64) -> Option<u64> {
    table.find(address, |_, value| value.get())
}

#[test]
fn running_code_is_found_while_its_neighbours_come_and_go() {
    loom::model(|| {
        let table = table_of(&[10, 30, 50]);
        let shared = table.clone();
        let compiler = thread::spawn(move || {
            shared.write().remove(30);
            shared.write().insert(40..50, Watched::new(40)).unwrap();
            shared.write().remove(10);
        });
        assert_eq!(find(&table, 55), Some(50));
        compiler.join().unwrap();
    });
}

#[test]
fn memory_that_is_used_again_gives_the_old_code_the_new_or_none() {
    loom::model(|| {
        let table = table_of(&[10]);
        let shared = table.clone();
        let compiler = thread::spawn(move || {
            shared.write().remove(10);
            shared.write().insert(12..30, Watched::new(12)).unwrap();
        });
        assert!([Some(10), Some(12), None].contains(&find(&table, 15)));
        compiler.join().unwrap();
        assert_eq!(find(&table, 15), Some(12));
    });
}

#[test]
fn of_two_compilers_that_want_one_range_exactly_one_gets_it() {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(|| {
        let table = table_of(&[50]);
        let compilers = [10, 15].map(|start| {
            let table = table.clone();
            thread::spawn(move || {
                table.write().insert(start..start + 10, Watched::new(start)).ok().map(|()| start)
            })
        });
        let seen = find(&table, 17);
        let winners = Vec::from_iter(compilers.into_iter().filter_map(|compiler| compiler.join().unwrap()));
        assert!(winners.len() == 1 && seen.is_none_or(|seen| seen == winners[0]));
    });
}

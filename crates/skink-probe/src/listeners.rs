//! The process's listeners. No lock is held while one runs, so it may add and remove listeners itself.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use crate::{Event, gate, site};

/// Identifies a listener. Each id is unique and non-zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ListenerId(#[doc(hidden)] pub u64);

struct Listener {
    id: ListenerId,
    name: String,
    is_removed: AtomicBool,
    callback: Box<dyn Fn(&Event) + Send + Sync>,
}

type List = Arc<[Arc<Listener>]>;

static LIST: RwLock<Option<List>> = RwLock::new(None);

fn current() -> Option<List> {
    LIST.read().unwrap_or_else(PoisonError::into_inner).clone()
}

fn change<T>(edit: impl FnOnce(&mut Vec<Arc<Listener>>) -> T) -> T {
    site::silently(|| {
        let mut list = LIST.write().unwrap_or_else(PoisonError::into_inner);
        let mut listeners = list.as_deref().unwrap_or_default().to_vec();
        let result = edit(&mut listeners);
        gate::set(gate::LISTENERS, !listeners.is_empty());
        *list = Some(listeners.into());
        result
    })
}

/// Adds a listener. From now on, `callback` gets every entry and exit on every thread, after the listeners that were
/// added before it. So it may get an exit whose entry came earlier. It does not get the calls that listeners themselves
/// make.
pub fn add_listener(name: &str, callback: impl Fn(&Event) + Send + Sync + 'static) -> ListenerId {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let id = ListenerId(NEXT.fetch_add(1, Ordering::Relaxed));
    let (name, callback) = (name.to_owned(), Box::new(callback));
    change(|listeners| listeners.push(Arc::new(Listener { id, name, is_removed: false.into(), callback })));
    id
}

/// Removes a listener, and returns whether it existed. Unless a listener calls this, it waits for the callbacks that
/// other threads are in, and then drops the listener.
pub fn remove_listener(id: ListenerId) -> bool {
    let take = |listeners: &mut Vec<Arc<Listener>>| listeners.extract_if(.., |one| one.id == id).next();
    let Some(removed) = change(take) else { return false };
    removed.is_removed.store(true, Ordering::Release);
    while !site::is_silent() && Arc::strong_count(&removed) > 1 {
        std::thread::yield_now();
    }
    true
}

/// Returns each listener's id and name, in the order in which they are called.
pub fn listeners() -> Vec<(ListenerId, String)> {
    site::silently(|| {
        current().iter().flat_map(|list| list.iter()).map(|one| (one.id, one.name.clone())).collect()
    })
}

pub(crate) fn tell(event: &Event) {
    for listener in current().iter().flat_map(|list| list.iter()) {
        if !listener.is_removed.load(Ordering::Acquire) {
            (listener.callback)(event);
        }
    }
}

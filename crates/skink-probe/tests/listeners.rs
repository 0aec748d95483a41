//! Listeners belong to the process, so these tests take turns.

use std::alloc::{GlobalAlloc, Layout, System};
use std::fmt::Display;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::task::{Context, Poll, Waker};
use std::thread;

use skink_probe::{Event, ListenerId, Probe, add_listener, is_enabled, listeners, remove_listener, trace};

/// Probes and listeners allocate, and must not go round in circles when that is traced.
struct Traced;

#[global_allocator]
static ALLOCATOR: Traced = Traced;

#[allow(unsafe_code)]
#[trace]
// SAFETY: it hands everything on.
unsafe impl GlobalAlloc for Traced {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's argument.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's arguments.
        unsafe { System.dealloc(memory, layout) }
    }
}

fn take_turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn is_allocation(event: &Event) -> bool {
    event.probe().name().ends_with("alloc")
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    fn listen(&self, name: &'static str) -> ListenerId {
        let log = self.clone();
        add_listener(name, move |event| {
            let sign =
                [["<", "<~"], [">", "~>"]][usize::from(event.is_entry())][usize::from(event.is_suspension())];
            if !is_allocation(event) {
                log.0
                    .lock()
                    .unwrap()
                    .push(format!("{name}{sign}{}", event.probe().name().replace("listeners::", "")));
            }
        })
    }

    fn take(&self) -> String {
        let lines = std::mem::take(&mut *self.0.lock().unwrap());
        lines.join(" ")
    }
}

#[trace]
fn empty() {}

#[test]
fn listeners_come_and_go_and_coexist() {
    let (_turn, log) = (take_turn(), Log::default());
    empty();
    assert!(!is_enabled() && listeners().is_empty());
    let (first, second) = (log.listen("1"), log.listen("2"));
    assert!(is_enabled());
    assert_eq!(listeners(), [(first, "1".to_owned()), (second, "2".to_owned())]);
    empty();
    assert!(remove_listener(first) && !remove_listener(first));
    empty();
    assert!(remove_listener(second) && !is_enabled());
    empty();
    assert_eq!(log.take(), "1>empty 2>empty 1<empty 2<empty 2>empty 2<empty");
}

#[test]
fn an_event_has_the_function_and_the_thread() {
    let (_turn, seen) = (take_turn(), Arc::new(Mutex::new(Vec::new())));
    let kept = seen.clone();
    let listener = add_listener("", move |event| {
        if event.is_entry() && !is_allocation(event) {
            kept.lock().unwrap().push((format!("{:?}", event.probe()), event.thread()));
        }
    });
    let (line, guest) = (line!() + 2, Probe::new("gu\0est", "app.toy", 7));
    #[trace]
    fn inner() {}
    inner();
    drop(guest.call());
    thread::scope(|scope| _ = scope.spawn(|| drop(guest.call())));
    remove_listener(listener);
    let [(own, here), (foreign, again), (_, there)] = &seen.lock().unwrap()[..] else { panic!() };
    assert_eq!(
        *own,
        format!("listeners::an_event_has_the_function_and_the_thread::inner ({}:{line})", file!())
    );
    assert!(foreign == "gu\u{fffd}est (app.toy:7)" && here == again && here != there);
}

#[trace]
mod shapes {
    use super::*;

    pub const fn constant() {}

    #[trace]
    pub fn twice<T>(value: T) -> T {
        value
    }

    pub fn fails() -> Option<()> {
        None?;
        unreachable!()
    }

    pub fn panics() {
        std::panic::resume_unwind(Box::new(()));
    }

    pub async fn waits(text: &str) -> Result<Box<dyn Display>, std::num::ParseIntError> {
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        std::future::poll_fn(|_| polls.next().unwrap()).await;
        Ok(Box::new(twice(text.parse::<u8>()?)))
    }

    pub async fn opaque() -> impl Display {
        1
    }
}

#[test]
fn every_way_out_is_an_exit() {
    let (_turn, log) = (take_turn(), Log::default());
    let listener = log.listen("");
    shapes::constant();
    assert!(shapes::fails().is_none() && std::panic::catch_unwind(shapes::panics).is_err());
    let (mut waiting, context) = (pin!(shapes::waits("7")), &mut Context::from_waker(Waker::noop()));
    assert!(waiting.as_mut().poll(context).is_pending());
    assert!(pin!(shapes::opaque()).poll(context).is_ready());
    assert!(matches!(waiting.poll(context), Poll::Ready(Ok(number)) if number.to_string() == "7"));
    remove_listener(listener);
    let expected =
        ">fails <fails >panics <panics >waits <~waits >opaque <opaque ~>waits >twice <twice <waits";
    assert_eq!(log.take().replace("shapes::", ""), expected);
}

#[test]
fn a_listener_may_remove_itself_and_call_traced_functions() {
    static OWN: OnceLock<ListenerId> = OnceLock::new();
    let (_turn, log) = (take_turn(), Log::default());
    let later = log.clone();
    let once = add_listener("once", move |event| {
        if !is_allocation(event) {
            empty();
            assert!(remove_listener(*OWN.get().unwrap()));
            later.listen("later");
        }
    });
    OWN.set(once).unwrap();
    empty();
    assert_eq!(log.take(), "later<empty");
    assert!(remove_listener(listeners()[0].0) && !is_enabled());
}

#[test]
fn once_removed_a_listener_is_in_no_callback() {
    static LATE_CALLS: AtomicU64 = AtomicU64::new(0);
    let (_turn, is_done) = (take_turn(), AtomicBool::new(false));
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                empty();
            }
        });
        for _ in 0..100 {
            let [has_run, is_removed] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
            let (ran, removed) = (has_run.clone(), is_removed.clone());
            let listener = add_listener("", move |event| {
                ran.fetch_or(!is_allocation(event), SeqCst);
                thread::yield_now();
                LATE_CALLS.fetch_add(removed.load(SeqCst).into(), SeqCst);
            });
            while !has_run.load(SeqCst) {
                thread::yield_now();
            }
            remove_listener(listener);
            is_removed.store(true, SeqCst);
        }
        is_done.store(true, SeqCst);
    });
    assert_eq!(LATE_CALLS.load(SeqCst), 0);
}

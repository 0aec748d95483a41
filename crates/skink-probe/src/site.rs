//! A function's identity, and what its sites do.

use std::cell::Cell;
use std::ffi::CString;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::pin::pin;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;
use std::{fmt, mem};

use crate::{Event, gate, host, listeners};

/// One function: its name, script and line. Every site of that function, in any tier and wherever it is inlined,
/// uses the same probe.
pub struct Probe {
    line: u32,
    /// The source of the name and the script, if they were not given to `new`.
    origin: (fn() -> &'static str, &'static str),
    text: OnceLock<Text>,
    /// These are created once someone listens.
    handles: OnceLock<Handles>,
}

pub(crate) struct Text {
    pub name: CString,
    pub script: CString,
}

struct Handles {
    host: u64,
    #[cfg(feature = "itt")]
    itt: crate::itt::TaskName,
}

#[derive(Clone, Copy)]
enum Transition {
    Enter,
    Leave,
    Suspend,
    /// Has the result of the suspension.
    Resume(i64),
}

/// A call that is under way. Dropping it leaves the function.
#[must_use = "the function is left when this is dropped"]
pub struct Call<'a> {
    /// `None` if nobody was listening at the entry.
    probe: Option<&'a Probe>,
    stays_on_its_thread: PhantomData<*const ()>,
}

thread_local! {
    /// Set while this crate or a listener runs, either of which may call a traced function, such as an allocator.
    static IS_SILENT: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_silent() -> bool {
    IS_SILENT.get()
}

#[inline]
pub(crate) fn silently<T>(work: impl FnOnce() -> T) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_SILENT.set(self.0);
        }
    }
    let _restore = Restore(IS_SILENT.replace(true));
    work()
}

impl Text {
    fn new(name: &str, script: &str) -> Self {
        let [name, script] =
            [name, script].map(|text| CString::new(text.replace('\0', "\u{fffd}")).unwrap_or_default());
        Text { name, script }
    }
}

impl Probe {
    /// `line` counts from 1, and is 0 if it is not known.
    pub fn new(name: &str, script: &str, line: u32) -> Self {
        Probe { text: Text::new(name, script).into(), ..Self::in_function(|| "", "", line) }
    }

    /// Creates the probe of a function with the `trace` attribute. `closure_name` returns the type name of a closure
    /// within that probe.
    #[doc(hidden)]
    pub const fn in_function(closure_name: fn() -> &'static str, script: &'static str, line: u32) -> Self {
        Probe { line, origin: (closure_name, script), text: OnceLock::new(), handles: OnceLock::new() }
    }

    pub(crate) fn text(&self) -> &Text {
        self.text.get_or_init(|| {
            let (closure_name, script) = (self.origin.0(), self.origin.1);
            let function = closure_name.split("::__SKINK_PROBE").next().unwrap_or_default();
            Text::new(function.trim_end_matches("::{{closure}}"), script)
        })
    }

    /// The function's name.
    pub fn name(&self) -> &str {
        self.text().name.to_str().unwrap_or_default()
    }

    /// The file or script that defines it.
    pub fn script(&self) -> &str {
        self.text().script.to_str().unwrap_or_default()
    }

    /// The line of its definition.
    pub fn line(&self) -> u32 {
        self.line
    }

    /// Reports that the function is entered.
    #[inline(always)]
    pub fn enter(&self) {
        self.transition(Transition::Enter);
    }

    /// Reports that the function is left, in whatever way.
    #[inline(always)]
    pub fn leave(&self) {
        self.transition(Transition::Leave);
    }

    /// Reports that the function is entered now, and that it is left when the result is dropped.
    #[inline(always)]
    pub fn call(&self) -> Call<'_> {
        Call { probe: self.transition(Transition::Enter).map(|_| self), stays_on_its_thread: PhantomData }
    }

    /// Runs a future as one call of the function, which is suspended whenever the future is pending.
    pub async fn trace<F: Future>(&self, future: F) -> F::Output {
        let (mut future, mut next) = (pin!(future), Transition::Enter);
        poll_fn(|context| {
            // Dropping this leaves the function, if the future is done or panics.
            let call = Call { probe: self.transition(next).map(|_| self), stays_on_its_thread: PhantomData };
            let poll = future.as_mut().poll(context);
            if poll.is_pending() {
                next = Transition::Resume(
                    call.probe.and_then(|probe| probe.transition(Transition::Suspend)).unwrap_or(0),
                );
                mem::forget(call);
            }
            poll
        })
        .await
    }

    /// Passes one of the trace agent's own events on to the listeners.
    #[doc(hidden)]
    pub fn relay(&self, is_entry: bool, is_suspension: bool) {
        self.transition(match (is_entry, is_suspension) {
            (true, false) => Transition::Enter,
            (true, true) => Transition::Resume(0),
            (false, false) => Transition::Leave,
            (false, true) => Transition::Suspend,
        });
    }

    #[inline(always)]
    fn transition(&self, transition: Transition) -> Option<i64> {
        gate::may_be_open().then(|| self.tell(transition))
    }

    #[inline(always)]
    fn tell(&self, transition: Transition) -> i64 {
        std::hint::cold_path();
        match transition {
            Transition::Enter => self.tell_plainly::<true>(),
            Transition::Leave => self.tell_plainly::<false>(),
            _ => return self.tell_all(transition),
        }
        0
    }

    /// Fast path for the usual case that only `skink trace` listens. The trace agent guards against recursion by
    /// itself.
    #[inline(never)]
    fn tell_plainly<const IS_ENTRY: bool>(&self) {
        match (gate::GATE.load(Ordering::Relaxed), self.handles.get(), host::get()) {
            (gate::HOST, Some(Handles { host: 0, .. }), _) => {}
            (gate::HOST, Some(handles), Some(host)) => {
                (if IS_ENTRY { host.enter } else { host.leave })(handles.host)
            }
            _ => _ = self.tell_all(if IS_ENTRY { Transition::Enter } else { Transition::Leave }),
        }
    }

    #[inline(never)]
    fn tell_all(&self, transition: Transition) -> i64 {
        if is_silent() {
            return 0;
        }
        silently(|| {
            let audience = gate::audience();
            if audience == 0 {
                return 0;
            }
            let handles = self.handles.get_or_init(|| self.handles());
            let is_entry = matches!(transition, Transition::Enter | Transition::Resume(_));
            // The other listeners run outside the function's measured time.
            let has_others = audience != gate::HOST;
            if has_others && is_entry {
                self.tell_others(audience, true, matches!(transition, Transition::Resume(_)), handles);
            }
            let mut spent = 0;
            match (host::get().filter(|_| handles.host != 0), transition) {
                (None, _) => {}
                (Some(host), Transition::Enter) => (host.enter)(handles.host),
                (Some(host), Transition::Leave) => (host.leave)(handles.host),
                (Some(host), Transition::Suspend) => spent = (host.suspend)(handles.host),
                (Some(host), Transition::Resume(spent)) => (host.resume)(handles.host, spent),
            }
            if has_others && !is_entry {
                self.tell_others(audience, false, matches!(transition, Transition::Suspend), handles);
            }
            spent
        })
    }

    fn handles(&self) -> Handles {
        let Text { name, script } = self.text();
        Handles {
            host: host::define(name, script, self.line),
            #[cfg(feature = "itt")]
            itt: crate::itt::TaskName::new(name),
        }
    }

    #[inline(never)]
    #[cfg_attr(not(feature = "itt"), expect(unused_variables))]
    fn tell_others(&self, audience: u32, is_entry: bool, is_suspension: bool, handles: &Handles) {
        if audience & gate::USDT != 0 {
            gate::fire_usdt(is_entry, &self.text().name, &self.text().script, self.line, is_suspension);
        }
        #[cfg(feature = "itt")]
        if audience & gate::ITT != 0 {
            handles.itt.tell(is_entry);
        }
        if audience & gate::LISTENERS != 0 {
            listeners::tell(&Event { probe: self, is_entry, is_suspension });
        }
    }
}

impl Drop for Call<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(probe) = self.probe {
            probe.tell(Transition::Leave);
        }
    }
}

impl fmt::Debug for Probe {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} ({}:{})", self.name(), self.script(), self.line)
    }
}

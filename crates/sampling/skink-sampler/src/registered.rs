//! Sessions in which each thread reports itself, through [`thread::register`], and runs its own clocks.
//!
//! The agent samples this way, since it interposes `pthread_create` and so sees every thread from its first
//! instruction. The child of a `fork` stays in the session, as a new process instance.

use std::io;

use skink_wire::record::ProcessEnd;

use crate::handler::{Session, Threads, send};
use crate::{Transport, lifecycle, process, thread};

/// Begins a session on an open channel, and registers the calling thread. The session lasts until [`end`] is called or
/// the process exits. A thread that was in an earlier session must register again.
pub fn begin(transport: &Transport) -> io::Result<()> {
    let resources = lifecycle::resources(set_up)?;
    if !matches!(resources.threads, Threads::Registered(_)) {
        return Err(lifecycle::already_sampled());
    }
    lifecycle::begin(resources, transport)?;
    thread::register();
    Ok(())
}

/// Ends the session. The calling thread's clocks stop now. Each other thread stops its own at its next signal, which
/// takes no sample.
pub fn end() {
    if let Some(session) = Session::latest().filter(|session| session.thread_key().is_some()) {
        thread::stop_current(session);
        lifecycle::end(session);
    }
}

/// Tells the recorder that the process is exiting. Its other threads are sampled until it is gone.
pub fn report_exit() {
    if let Some(session) = Session::latest().filter(|_| process::is_sampled()) {
        thread::stop_current(session);
        send(&ProcessEnd {}, &[]);
    }
}

fn set_up() -> io::Result<Threads> {
    let mut key = 0;
    // SAFETY: the destructor takes what `thread::register` stores.
    let error = unsafe { libc::pthread_key_create(&mut key, Some(thread::on_exit)) };
    if error != 0 {
        return Err(io::Error::from_raw_os_error(error));
    }
    // SAFETY: the function lives as long as the process.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
    Ok(Threads::Registered(key))
}

extern "C" fn after_fork() {
    let Some(session) = Session::latest() else { return };
    thread::disown_clocks(session);
    session.resources.workspaces.release_all();
    if session.is_open() {
        skink_os::keeping_errno(|| {
            lifecycle::start_instance(session);
            thread::register();
        });
    }
}

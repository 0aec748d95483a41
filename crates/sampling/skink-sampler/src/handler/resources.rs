//! What the sampler sets up once in a process, and uses in every session.

use super::loader::Loader;
use super::roster::Roster;
use super::thread_state::ThreadState;
use super::workspace::Workspaces;

pub struct Resources {
    pub loader: Loader,
    pub workspaces: Workspaces,
    pub has_protection_keys: bool,
    pub threads: Threads,
}

/// How threads are discovered, which decides where the handler finds a thread's [`ThreadState`].
///
/// It follows from how the sampler got into the process, so it is the same in all of that process's sessions.
pub enum Threads {
    /// Each thread stores its state under this key, and runs its own clocks. Unlike a thread-local variable, a key can
    /// be read without allocating.
    Registered(libc::pthread_key_t),
    /// Another thread lists them in `/proc`, and runs their clocks.
    Listed(Roster),
}

impl Threads {
    /// Returns the calling thread's state, or `None` if the thread has not been discovered.
    pub fn current(&self) -> Option<&ThreadState> {
        match self {
            // SAFETY: the key holds null or this thread's state, and is cleared before that is freed.
            Threads::Registered(key) => unsafe {
                libc::pthread_getspecific(*key).cast::<ThreadState>().as_ref()
            },
            Threads::Listed(roster) => roster.current_thread(),
        }
    }
}

//! Stops one thread of another process, and reads and writes its registers.

use std::ffi::{c_int, c_uint, c_void};
use std::time::{Duration, Instant};
use std::{io, mem, thread};

pub use libc::user_regs_struct as Registers;

const NT_X86_XSTATE: usize = 0x202;
const PTRACE_GETSIGMASK: c_uint = 0x420a;
const PTRACE_SECCOMP_GET_FILTER: c_uint = 0x420c;
/// This is more than any processor's extended state takes.
const MAX_XSTATE_BYTES: usize = 32 << 10;
/// A thread in an uninterruptible wait, as for a disk, stops only once that is over.
const STOP_TIMEOUT: Duration = Duration::from_secs(10);

/// A stopped thread. It runs on when this is dropped, and also when this process dies.
pub struct Stopped {
    tid: libc::pid_t,
    /// The signal of its own that the thread was about to take, or 0.
    signal: c_int,
}

/// # Safety
/// `data` must be what the request expects.
unsafe fn ptrace(request: c_uint, tid: libc::pid_t, address: usize, data: *mut c_void) -> io::Result<()> {
    // SAFETY: as the caller promises.
    if unsafe { libc::ptrace(request, tid, address, data) } == -1 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

impl Stopped {
    /// Returns `None` if the thread has ended, or has stopped for a reason of its own. It is then left as it is.
    pub fn stop(tid: u32) -> io::Result<Option<Self>> {
        let tid = tid as libc::pid_t;
        // SAFETY: these requests take no pointer.
        match unsafe { ptrace(libc::PTRACE_SEIZE, tid, 0, std::ptr::null_mut()) } {
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => return Ok(None),
            result => result?,
        }
        let (mut stopped, began) = (Stopped { tid, signal: 0 }, Instant::now());
        // SAFETY: as above. If the thread has just ended, the wait below says so.
        _ = unsafe { ptrace(libc::PTRACE_INTERRUPT, tid, 0, std::ptr::null_mut()) };
        // The stop is not consumed, so that a signal that it reports is still delivered if this process is killed.
        let status = loop {
            match wait_for(tid, libc::WNOWAIT)? {
                Some((libc::CLD_TRAPPED, status)) => break status,
                // The thread's parent cannot reap it before its tracer has.
                Some(_) => return wait_for(tid, 0).map(|_| None),
                None if began.elapsed() > STOP_TIMEOUT => {
                    return Err(io::Error::other("one of its threads cannot be interrupted"));
                }
                None => thread::sleep(Duration::from_micros(20)),
            }
        };
        let (event, signal) = (status >> 8, status & 0xff);
        stopped.signal = if event == 0 { signal } else { 0 };
        Ok((event == libc::PTRACE_EVENT_STOP && signal == libc::SIGTRAP).then_some(stopped))
    }

    pub fn registers(&self) -> io::Result<Registers> {
        // SAFETY: zeros are valid registers, and the request fills them in.
        unsafe {
            let mut registers: Registers = mem::zeroed();
            ptrace(libc::PTRACE_GETREGS, self.tid, 0, (&raw mut registers).cast()).map(|()| registers)
        }
    }

    pub fn set_registers(&self, mut registers: Registers) -> io::Result<()> {
        // SAFETY: the request reads that structure.
        unsafe { ptrace(libc::PTRACE_SETREGS, self.tid, 0, (&raw mut registers).cast()) }
    }

    /// Returns the floating-point and vector registers, in the layout of `xsave`.
    pub fn extended_state(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; MAX_XSTATE_BYTES];
        let mut buffer = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() };
        // SAFETY: the request fills in no more than the buffer's length, and sets that to what it has used.
        unsafe { ptrace(libc::PTRACE_GETREGSET, self.tid, NT_X86_XSTATE, (&raw mut buffer).cast())? };
        bytes.truncate(buffer.iov_len);
        Ok(bytes)
    }

    /// Returns the programs of the thread's seccomp filters, or `None` if this process may not read them.
    pub fn seccomp_filters(&self) -> Option<Vec<Vec<libc::sock_filter>>> {
        let mut filters = Vec::new();
        loop {
            let mut program =
                vec![libc::sock_filter { code: 0, jt: 0, jf: 0, k: 0 }; libc::BPF_MAXINSNS as usize];
            // SAFETY: the buffer has room for the longest program.
            let length = unsafe {
                libc::ptrace(PTRACE_SECCOMP_GET_FILTER, self.tid, filters.len(), program.as_mut_ptr())
            };
            let Ok(length) = usize::try_from(length) else {
                return (io::Error::last_os_error().raw_os_error() == Some(libc::ENOENT)).then_some(filters);
            };
            program.truncate(length);
            filters.push(program);
        }
    }

    pub fn blocked_signals(&self) -> io::Result<u64> {
        let mut mask = 0u64;
        // SAFETY: the request fills in that many bytes.
        unsafe {
            ptrace(PTRACE_GETSIGMASK, self.tid, size_of::<u64>(), (&raw mut mask).cast()).map(|()| mask)
        }
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        // SAFETY: the request takes a signal's number in place of a pointer.
        let detached = unsafe {
            ptrace(libc::PTRACE_DETACH, self.tid, 0, std::ptr::without_provenance_mut(self.signal as usize))
        };
        // The thread was killed meanwhile.
        let began = Instant::now();
        while detached.is_err() && matches!(wait_for(self.tid, 0), Ok(None)) && began.elapsed() < STOP_TIMEOUT
        {
            thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Returns the code and the status of what has happened to a traced thread, or `None` if nothing has.
fn wait_for(tid: libc::pid_t, flags: c_int) -> io::Result<Option<(c_int, c_int)>> {
    let flags = flags | libc::WEXITED | libc::WSTOPPED | libc::WNOHANG | libc::__WALL;
    // SAFETY: zeros are a valid `siginfo_t`, and the kernel leaves the id 0 if it has nothing to report.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        if libc::waitid(libc::P_PID, tid as libc::id_t, &mut info, flags) != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok((info.si_pid() != 0).then(|| (info.si_code, info.si_status())))
    }
}

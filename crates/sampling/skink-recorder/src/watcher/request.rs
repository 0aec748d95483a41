//! Decides whether a waiting thread may be signalled for its stack, and builds the request.

use skink_wire::{SeenWait, WaitRequest};

use super::status::Status;

/// `call` has the form `NUMBER ARGUMENTS... SP PC`. Returns `None` if it cannot be parsed, or if a signal would
/// change the call's result.
pub fn request_for(id: u32, call: &str, status: &Status) -> Option<WaitRequest> {
    let (number, rest) = call.split_once(' ')?;
    let number: i64 = number.parse().ok()?;
    let values = rest.split_whitespace().map(|value| u64::from_str_radix(value.strip_prefix("0x")?, 16).ok());
    let values: Vec<u64> = values.collect::<Option<_>>()?;
    let [arguments @ .., stack_pointer, instruction_pointer] = &values[..] else { return None };
    let waits_for_all =
        |index: usize| arguments.get(index).is_none_or(|flags| flags & libc::MSG_WAITALL as u64 != 0);
    let would_change = match number {
        // These would return what they have transferred so far.
        libc::SYS_write | libc::SYS_writev | libc::SYS_pwritev2 | libc::SYS_sendto | libc::SYS_sendmsg => {
            true
        }
        libc::SYS_sendmmsg
        | libc::SYS_recvmmsg
        | libc::SYS_sendfile
        | libc::SYS_splice
        | libc::SYS_vmsplice => true,
        libc::SYS_io_uring_enter | libc::SYS_io_getevents => true,
        // These would never return if one of the target's own signals were mistaken for ours.
        #[cfg(target_arch = "x86_64")]
        libc::SYS_pause => true,
        libc::SYS_rt_sigsuspend => true,
        // With no descriptors and no timeout, this is how the other architectures implement `pause`.
        libc::SYS_ppoll => matches!(arguments, [_, 0, 0, ..]),
        libc::SYS_recvfrom => waits_for_all(3),
        libc::SYS_recvmsg => waits_for_all(2),
        // These cannot be restarted, or would return the signal as their result.
        libc::SYS_close | libc::SYS_ioctl | libc::SYS_restart_syscall | libc::SYS_rt_sigtimedwait => true,
        _ => false,
    };
    let seen = SeenWait {
        system_call: number.try_into().ok()?,
        arguments: arguments.try_into().unwrap_or_default(),
        stack_pointer: *stack_pointer,
        instruction_pointer: *instruction_pointer,
        switches: status.switches,
    };
    // A signal does not end an uninterruptible wait, such as one for a disk.
    (!would_change || status.state == 'D').then(|| WaitRequest::new(id, &seen))
}

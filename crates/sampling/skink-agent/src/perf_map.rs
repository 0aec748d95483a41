//! Supports runtimes that list their code in `/tmp/perf-PID.map`, which the recorder reads.

use std::io::Write;

use skink_wire::record::OldPerfMap;

/// This much of an old map's end is enough to tell whether a runtime has appended to it or replaced it.
const TAIL_BYTES: usize = 64;

/// Reports a map that an earlier process with this id has left. Process ids are reused, and runtimes leave their maps
/// behind and append to those that they find. This is safe after `fork`.
pub extern "C" fn report_old_map() {
    let (mut path, mut tail) = ([0u8; 32], [0u8; TAIL_BYTES]);
    _ = write!(&mut path[..], "/tmp/perf-{}.map", std::process::id());
    // SAFETY: the path is a C string, the buffer has the stated room, and the descriptor is ours.
    skink_os::keeping_errno(|| unsafe {
        let file = libc::open(
            path.as_ptr().cast(),
            libc::O_RDONLY | libc::O_CLOEXEC | libc::O_NONBLOCK | libc::O_NOFOLLOW,
        );
        if file >= 0 {
            let bytes = libc::lseek(file, 0, libc::SEEK_END).max(0);
            let read =
                libc::pread(file, tail.as_mut_ptr().cast(), TAIL_BYTES, (bytes - TAIL_BYTES as i64).max(0));
            libc::close(file);
            skink_sampler::send(&OldPerfMap { bytes: bytes as u64 }, &tail[..read.max(0) as usize]);
        }
    });
}

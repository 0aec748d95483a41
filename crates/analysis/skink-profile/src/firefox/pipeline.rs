//! Produces bytes on one thread while another writes them.

use std::io::{self, Write};
use std::sync::mpsc::{self, SyncSender};
use std::{panic, thread};

/// How many writes the producer may be ahead.
const CAPACITY: usize = 16;

struct Sender(SyncSender<Vec<u8>>);

impl Write for Sender {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.send(bytes.to_vec()).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Has the effect of `produce(out)`, which is what it calls if no thread can be started. `produce` should buffer its writes.
pub fn pipeline(
    produce: &(dyn Fn(&mut dyn Write) -> io::Result<()> + Sync),
    out: &mut dyn Write,
) -> io::Result<()> {
    thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel(CAPACITY);
        let Ok(producer) = thread::Builder::new().spawn_scoped(scope, || produce(&mut Sender(sender))) else {
            return produce(out);
        };
        // After an error the receiver is dropped, which stops the producer.
        let written = chunks.into_iter().try_for_each(|chunk| out.write_all(&chunk));
        written.and(producer.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn count(out: &mut dyn Write) -> io::Result<()> {
        (0..=u8::MAX).try_for_each(|byte| out.write_all(&[byte]))
    }

    #[test]
    fn bytes_arrive_in_order() {
        let mut bytes = Vec::new();
        pipeline(&count, &mut bytes).unwrap();
        assert_eq!(bytes, Vec::from_iter(0..=u8::MAX));
    }

    #[test]
    fn the_error_of_either_side_is_returned() {
        let mut too_small = [0; 2];
        assert_eq!(pipeline(&count, &mut &mut too_small[..]).unwrap_err().kind(), io::ErrorKind::WriteZero);
        let failure = pipeline(&|_| Err(io::ErrorKind::InvalidData.into()), &mut Vec::new());
        assert_eq!(failure.unwrap_err().kind(), io::ErrorKind::InvalidData);
    }
}

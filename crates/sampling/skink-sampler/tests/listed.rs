//! Sessions with listed threads. A process has one sampler, so this binary has one test.

mod support;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::thread;

use skink_sampler::listed::Sampler;
use skink_sampler::{process, registered, thread_id};
use support::{Recorder, armed_clocks, work_until};

#[test]
fn each_session_samples_into_its_own_channel_and_leaves_nothing_armed() {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    let (sender, receiver) = mpsc::channel();
    // This thread stays busy, so sessions end while its handler may be running.
    let worker = thread::spawn(move || {
        sender.send(thread_id()).unwrap();
        work_until(|| IS_DONE.load(Ordering::Relaxed));
    });
    let busy = [receiver.recv().unwrap()];
    let (mut first, first_transport) = Recorder::private();
    let (mut second, second_transport) = Recorder::shared();

    let mut sampler = Sampler::new().unwrap();
    assert!(Sampler::new().is_err());
    sampler.begin(&first_transport).unwrap();
    assert!(sampler.begin(&second_transport).is_err());
    first.expect_new_session(&busy, || sampler.arm().unwrap());
    assert!(armed_clocks() >= 2);
    let first_epoch = process::epoch();
    sampler.end();
    assert_eq!((armed_clocks(), process::is_recording()), (0, false));
    assert_eq!(second.drain(), []);
    first.drain();

    // Both channels call this process instance 1, so only the epoch tells adapters to describe their code again.
    sampler.begin(&second_transport).unwrap();
    second.expect_new_session(&busy, || sampler.arm().unwrap());
    assert_ne!(process::epoch(), first_epoch);
    drop((sampler, second_transport));
    assert_eq!((armed_clocks(), second.channel.is_open()), (0, true));
    assert_eq!(first.drain(), []);
    second.drain();

    // A new sampler takes over, and a transport serves one recording after another.
    let mut sampler = Sampler::new().unwrap();
    for _ in 0..10 {
        first = Recorder::open(first.channel);
        sampler.begin(&first_transport).unwrap();
        first.expect_new_session(&busy, || sampler.arm().unwrap());
        sampler.end();
    }
    assert_eq!((armed_clocks(), second.drain()), (0, vec![]));

    assert!(registered::begin(&first_transport).is_err());
    first.channel.close();
    assert!(sampler.begin(&first_transport).is_err());
    IS_DONE.store(true, Ordering::Relaxed);
    worker.join().unwrap();
}

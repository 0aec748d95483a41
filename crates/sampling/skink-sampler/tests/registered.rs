//! Sessions with registered threads. A process has one session at a time, so this binary has one test.

mod support;

use std::sync::mpsc;

use skink_sampler::listed::Sampler;
use skink_sampler::{process, registered, thread};
use support::{Recorder, armed_clocks, work_until};

#[test]
fn each_session_samples_into_its_own_channel_and_leaves_nothing_armed() {
    let (mut first, first_transport) = Recorder::shared();
    let (mut second, second_transport) = Recorder::private();

    registered::begin(&first_transport).unwrap();
    assert!(registered::begin(&second_transport).is_err() && Sampler::new().is_err());
    first.expect_new_session(&[], || {});
    let clocks_of_one_thread = armed_clocks();
    assert!(clocks_of_one_thread > 0);
    registered::end();
    assert_eq!((armed_clocks(), process::is_recording(), first.channel.is_open()), (0, false, true));
    assert_eq!(second.drain(), []);
    first.drain();

    // This thread sleeps through the end of one session, and wakes in the next with its old clocks.
    registered::begin(&second_transport).unwrap();
    let ((report, reports), (wake, wakes)) = (mpsc::channel(), mpsc::channel());
    let sleeper = std::thread::spawn(move || {
        thread::register();
        report.send(skink_sampler::thread_id()).unwrap();
        wakes.recv().unwrap();
        work_until(|| armed_clocks() == clocks_of_one_thread);
    });
    let sleeper_id = reports.recv().unwrap();
    second.expect_new_session(&[], || {});
    registered::end();
    assert_eq!(first.drain(), []);
    second.drain();

    registered::begin(&first_transport).unwrap();
    wake.send(()).unwrap();
    sleeper.join().unwrap();
    let records = first.drain();
    assert!(!records.is_empty() && records.iter().all(|&(tid, _)| tid != sleeper_id), "{records:?}");
    registered::end();
    assert_eq!((armed_clocks(), second.drain()), (0, vec![]));
}

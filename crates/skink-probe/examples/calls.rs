//! A program with probes. Run it under `skink trace`, a system tracer or VTune; or with `listen`, to print its calls.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use skink_probe::{add_listener, is_enabled, trace};

#[trace]
fn fib(n: u32) -> u32 {
    if n < 2 { n } else { fib(n - 1) + fib(n - 2) }
}

struct Counter(u32);

#[trace]
impl Counter {
    fn add(&mut self, amount: u32) {
        self.0 += fib(amount);
    }

    async fn add_later(&mut self) {
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        std::future::poll_fn(|_| polls.next().unwrap_or(Poll::Ready(()))).await;
        self.add(1);
    }
}

fn main() {
    if std::env::args().any(|argument| argument == "listen") {
        add_listener("printer", |event| {
            println!("{} {:?}", if event.is_entry() { ">" } else { "<" }, event.probe())
        });
    }
    let mut counter = Counter(0);
    counter.add(3);
    {
        let mut later = pin!(counter.add_later());
        while later.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {
            std::thread::sleep(Duration::from_millis(200));
        }
    }
    println!("sum {}, heard {}", counter.0, is_enabled());
}

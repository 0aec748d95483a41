//! Prints a line for each call: its name, a tab, and nanoseconds. With `running`, each library records.

use std::hint::black_box;
use std::time::{Duration, Instant};
use std::{io, ptr, thread};

use skink::{CodeInfo, Function, InlinedCall, Options, Site, Tier};

/// Few enough calls to fit in the ring, so that no marker takes the cheaper path of being dropped.
const CALLS: usize = 2000;
const BATCHES: usize = 9;

/// Prints the time per call in the median batch, including the loop. What the calls return is dropped outside the
/// timing.
fn time<T>(name: &str, mut call: impl FnMut(usize) -> T) {
    let mut made = Vec::with_capacity(2 * CALLS);
    let batch = |_| {
        made.clear();
        // Long enough for Skink's thread to empty the ring.
        thread::sleep(Duration::from_millis(25));
        puffin::GlobalProfiler::lock().new_frame();
        made.extend((0..CALLS).map(&mut call));
        let start = Instant::now();
        made.extend((CALLS..2 * CALLS).map(&mut call));
        start.elapsed().as_secs_f64() * 1e9 / CALLS as f64
    };
    let mut batches = Vec::from_iter((0..BATCHES).map(batch));
    batches.sort_by(f64::total_cmp);
    println!("{name}\t{}", batches[BATCHES / 2]);
}

fn time_registering(function: &Function) -> Result<(), skink::Error> {
    const OTHERS: usize = 100_000;
    let at = |slot: usize| ptr::without_provenance::<u8>((slot + 1) * 4096);
    let stub = CodeInfo::stub("other");
    let _others = (0..OTHERS).map(|slot| stub.register(at(2 * slot), 4096)).collect::<Result<Vec<_>, _>>()?;
    let register = |info: CodeInfo, slot| info.register(at(slot), 4096).expect("the range is free");

    let bare = CodeInfo::function(function, Tier::Optimizing("Fast"));
    let positions = Vec::from_iter((0..100).map(|index| (8 * index, Site::at(index, 1).inside(index % 4))));
    let inlined = [InlinedCall { callee: function, site: Site::at(1, 1) }; 4];
    time("register, after 100,000", |call| register(bare, 2 * OTHERS + call));
    time("that with 100 positions", |call| {
        register(bare.inlined(&inlined).positions(&positions), 2 * OTHERS + call)
    });
    time("register, amid 100,000", |call| register(bare, call * 7919 % OTHERS * 2 + 1));
    Ok(())
}

fn main() -> Result<(), skink::Error> {
    if std::env::args().any(|word| word == "running") {
        skink::start(&Options::new())?;
        // This goes once around the ring, whose pages cost a fault when they are first touched.
        for _ in 0..20 {
            (0..10_000).for_each(|_| skink::mark("warm-up", "Other", &[]));
            thread::sleep(Duration::from_millis(25));
        }
        puffin::set_scopes_on(true);
        tracing_subscriber::fmt().with_writer(io::sink).init();
    }
    let function = Function::new("function", "script.toy", 1, 1);
    time("the loop alone", |call| _ = black_box(call));
    time("reading the clock", |_| _ = black_box(Instant::now()));
    time("skink label", |call| {
        let _label = skink::label!("label");
        black_box(call);
    });
    time("skink interpreter frame", |call| {
        let _frame = function.interpret();
        black_box(call);
    });
    time("puffin scope", |call| {
        puffin::profile_scope!("scope");
        black_box(call);
    });
    time("tracing span", |call| {
        let _span = tracing::info_span!("span").entered();
        black_box(call);
    });
    time("skink marker", |call| skink::mark("marker", "Other", &[("call", black_box(call).into())]));
    time("skink interval", |call| {
        skink::interval("interval", "Other").end(&[("call", black_box(call).into())])
    });
    time("tracing event", |call| tracing::info!(call = black_box(call), "event"));
    time_registering(&function)
}

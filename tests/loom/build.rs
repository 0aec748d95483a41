//! Sets `cfg(loom)` for this crate alone, so that nothing else is built twice.

fn main() {
    println!("cargo::rustc-cfg=loom");
}

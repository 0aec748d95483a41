//! The walker on real libraries and stacks, beside outside readers. `cargo xtask cross` runs this for each architecture,
//! with that one's `gcc` and `readelf`.

mod beside_framehop;
mod library;
mod readelf;
mod rows;
mod snapshots;

//! The charts of `alerts` and `compare`, as SVG. Each is laid out for a given width, with labels that never overlap.

mod drawing;
mod histogram;
mod history;
mod levels;
mod scale;

use drawing::{spread, text_width};

pub use drawing::{Drawing, STYLE};
pub use histogram::Histogram;
pub use history::History;
pub use scale::{Axis, Scale};

//! A module for each command, with its `Arguments` and a function that runs it.

pub mod alerts;
pub mod bisect;
pub mod compare;
pub mod ctl;
pub mod diff;
pub mod doctor;
pub mod explain;
pub mod export;
pub mod host;
pub mod manuals;
pub mod record;
pub mod report;
pub mod trace;
pub mod view;

pub mod ctl;
pub mod explain;
pub mod export;
pub mod record;
pub mod report;
pub mod trace;

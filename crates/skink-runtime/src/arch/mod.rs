//! What the handler needs of the machine: a folder for each architecture.

cfg_select! {
    target_arch = "x86_64" => {
        mod x86_64;
        pub use x86_64::*;
    }
    _ => {
        compile_error!("Skink's sampler runs on x86_64 only");
    }
}

//! Fuzz targets for the files that users give to Skink.

use std::io::sink;

use skink_formats::{chrome_trace, collapsed, cpuprofile, heapprofile, otlp, pprof};
use skink_series::{Options, alerts};

pub fn profiles(mut input: &[u8]) -> bool {
    let Ok(profile) = skink_formats::read(&mut input) else { return false };
    crate::exercise(&profile);
    _ = collapsed::write(&profile, &mut sink());
    _ = pprof::write(&profile, &mut sink());
    _ = otlp::write(&profile, &Default::default(), &mut sink());
    _ = cpuprofile::write(&profile, &mut sink());
    _ = heapprofile::write(&profile, &mut sink());
    _ = chrome_trace::write(&profile, &mut sink());
    true
}

pub fn series(input: &[u8]) -> bool {
    let file = tempfile::NamedTempFile::new().expect("there is a temporary folder");
    std::fs::write(&file, input).expect("it has room");
    let Ok(history) = skink_series::read(file.path(), &Options::default()) else { return false };
    let checked = Vec::from_iter(history.series.into_iter().map(|series| alerts::check(series, None, 0)));
    alerts::summaries(&checked);
    true
}

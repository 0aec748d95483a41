//! Encodes and decodes the table of samples.

use rustc_hash::FxHashMap;

use super::columns::{Ids, MAX_VALUE, Result, cell, column, microseconds, milliseconds};
use super::{ReadError, schema};
use crate::{Category, Id, Measure, Profile, Sample, ThreadState, Unit, Wait};

pub fn encode_samples(samples: &[Sample], measure: &Measure) -> schema::Samples {
    let unit = measure.unit();
    let weight = |sample: &Sample| {
        if unit == Unit::Microseconds { milliseconds(sample.weight) } else { sample.weight as f64 }
    };
    let weight_type = match unit {
        Unit::Microseconds => "tracing-ms",
        Unit::Bytes => "bytes",
        Unit::Count => "samples",
    };
    let cpu_us = |sample: &Sample| if sample.is_running() { sample.weight } else { 0 };
    let has_states = !samples.iter().all(Sample::is_running);
    let has_contexts = samples.iter().any(|sample| sample.context.is_some());
    schema::Samples {
        length: samples.len(),
        stack: column(samples, |sample| sample.stack.index()),
        time: column(samples, |sample| milliseconds(sample.time_us)),
        weight: column(samples, weight),
        weight_type: weight_type.to_owned(),
        thread_cpu_delta: measure.is_thread_time().then(|| column(samples, cpu_us)),
        state: has_states.then(|| column(samples, |sample| sample.state)),
        context: has_contexts.then(|| column(samples, |sample| sample.context.map(Id::index))),
    }
}

pub fn decode_samples(table: &schema::Samples, measure: &Measure, ids: &Ids) -> Result<Vec<Sample>> {
    let weight = |value: f64| {
        if measure.unit() == Unit::Microseconds {
            microseconds(value)
        } else if (0.0..MAX_VALUE).contains(&value) {
            Ok(value.round() as u64)
        } else {
            Err(ReadError::Damaged(format!("{value} is not a possible weight")))
        }
    };
    let sample = |row| {
        let state = table.state.as_ref().map(|states| cell(states, row, "samples.state")).transpose()?;
        let context =
            table.context.as_ref().map(|contexts| cell(contexts, row, "samples.context")).transpose()?;
        let context = context.copied().flatten().map(|index| cell(ids.contexts, index, "skink.contexts"));
        Ok(Sample {
            time_us: microseconds(*cell(&table.time, row, "samples.time")?)?,
            weight: weight(*cell(&table.weight, row, "samples.weight")?)?,
            stack: *cell(ids.stacks, *cell(&table.stack, row, "samples.stack")?, "stackTable")?,
            state: state.copied().unwrap_or_default(),
            context: context.transpose()?.copied(),
        })
    };
    (0..table.length).map(sample).collect()
}

/// Version 1 marks a wait only by the category of its leaf frame.
pub fn infer_states(profile: &mut Profile) {
    for sample in profile.threads.iter_mut().flat_map(|thread| &mut thread.samples) {
        if profile.frames[profile.stacks[sample.stack].frame].category == Category::Waiting {
            sample.state = ThreadState::Blocked(Wait::Other);
        }
    }
}

pub fn check_total_weights(profile: &Profile) -> Result<()> {
    let mut totals = FxHashMap::<&Measure, f64>::default();
    for thread in &profile.threads {
        for (measure, samples) in
            [(&profile.measure, &thread.samples)].into_iter().chain(&thread.other_samples)
        {
            *totals.entry(measure).or_default() +=
                samples.iter().map(|sample| sample.weight as f64).sum::<f64>();
        }
    }
    match totals.into_iter().find(|&(_, total)| total > MAX_VALUE).map(|(measure, _)| measure.unit()) {
        None => Ok(()),
        Some(Unit::Microseconds) => {
            Err(ReadError::Damaged("its weights add up to more than 30 years".to_owned()))
        }
        Some(_) => Err(ReadError::Damaged(format!("its weights add up to more than {MAX_VALUE:e}"))),
    }
}

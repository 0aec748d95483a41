//! Reads markers. In versions without a `phase` column, a marker's payload holds its times and says whether it starts
//! or ends an interval.

use anyhow::Result;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;
use skink_profile::{Category, Marker};

use super::cell::Column;
use super::frames::category;
use super::meta::Meta;
use crate::draft::Draft;

const INTERVAL: usize = 1;
const START: usize = 2;
const END: usize = 3;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct MarkerTable {
    pub name: Column,
    pub time: Column,
    pub start_time: Column,
    pub end_time: Column,
    pub phase: Column,
    pub category: Column,
    pub data: Vec<Value>,
}

/// Returns each marker with its start and end in milliseconds. A marker that lacks either becomes an instant.
pub fn markers(
    table: &MarkerTable,
    strings: &[String],
    meta: &Meta,
    draft: &mut Draft,
) -> Result<Vec<(Marker, f64, Option<f64>)>> {
    let (mut markers, mut open) =
        (Vec::<(Marker, f64, Option<f64>)>::new(), FxHashMap::<&str, Vec<usize>>::default());
    for row in 0..table.name.len() {
        let (name, data) =
            (table.name.require(row, strings, "the strings")?, table.data.get(row).unwrap_or(&Value::Null));
        let time = table.time.at(row).number();
        let start = table.start_time.at(row).number().or(data["startTime"].as_f64()).or(time);
        let end = table.end_time.at(row).number().or(data["endTime"].as_f64());
        let phase = table.phase.at(row).index().unwrap_or(match data["interval"].as_str() {
            Some("start") => START,
            Some("end") => END,
            _ => usize::from(end.is_some()),
        });
        let Some(time) = (if phase == END { end.or(time) } else { start }) else { continue };
        if phase == END
            && let Some(index) = open.entry(name).or_default().pop()
        {
            markers[index].2 = Some(time);
            continue;
        }
        if phase == START {
            open.entry(name).or_default().push(markers.len());
        }
        let by_name = (name.starts_with("GC") || name.ends_with("GC")).then_some(Category::GarbageCollection);
        let own = by_name.or_else(|| category(table.category.at(row).index(), meta, draft));
        markers.push((
            Marker::instant(name, own.unwrap_or(Category::Other), 0),
            time,
            end.filter(|_| phase == INTERVAL),
        ));
    }
    Ok(markers)
}

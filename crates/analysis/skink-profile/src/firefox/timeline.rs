//! Encodes and decodes markers and counters.

use serde_json::{Value, json};

use super::columns::{Result, Strings, cell, column, id, microseconds, milliseconds};
use super::schema::{self, TypedMarker};
use crate::{
    Category, Counter, FieldValue, Fields, Function, Id, Marker, MarkerKind, Profile, Table, marker,
};

const PLAIN_SCHEMA: &str = "Event";

/// Keeps a field's name apart from those that the Firefox Profiler gives a meaning to, such as `cause`.
const FIELD_PREFIX: &str = "field:";

/// One marker schema for each distinct list of field names and formats. The first schema has no fields.
pub struct Schemas<'a>(Table<Vec<(&'a str, &'static str)>>);

impl<'a> Schemas<'a> {
    pub fn new() -> Self {
        let mut lists = Table::default();
        lists.add(Vec::new());
        Schemas(lists)
    }

    fn name_for(&mut self, marker: &'a Marker) -> String {
        let format = |value: &FieldValue| match value {
            FieldValue::Integer(_) => "integer",
            FieldValue::Number(_) => "decimal",
            FieldValue::Text(_) => "string",
        };
        schema_name(self.0.add(column(marker.fields(), |(name, value)| (&**name, format(value)))).index())
    }

    pub fn encode(&self) -> Vec<Value> {
        column(self.0.iter(), |(id, fields)| {
            let detail = json!({ "key": "detail", "label": "Detail", "format": "unique-string" });
            let own = fields.iter().map(|(name, format)| {
                json!({ "key": format!("{FIELD_PREFIX}{name}"), "label": name, "format": format })
            });
            json!({
                "name": schema_name(id.index()),
                "display": ["marker-chart", "marker-table", "timeline-overview"],
                "chartLabel": "{marker.data.detail}",
                "tableLabel": "{marker.data.detail}",
                "fields": Vec::from_iter([detail].into_iter().chain(own)),
            })
        })
    }
}

fn schema_name(index: usize) -> String {
    if index == 0 { PLAIN_SCHEMA.to_owned() } else { format!("{PLAIN_SCHEMA}{index}") }
}

pub fn encode_markers<'a>(
    markers: &'a [Marker],
    profile: &'a Profile,
    strings: &mut Strings<'a>,
    schemas: &mut Schemas<'a>,
) -> schema::Markers {
    let field = |(name, value): (&String, &FieldValue)| (format!("{FIELD_PREFIX}{name}"), json!(value));
    schema::Markers {
        length: markers.len(),
        name: column(markers, |marker| strings.add((&marker.name).into()).index()),
        category: column(markers, |marker| marker.category.index()),
        start_time: column(markers, |marker| milliseconds(marker.start_us)),
        end_time: column(markers, |marker| marker.end_us.map(milliseconds)),
        data: column(markers, |marker| schema::MarkerData {
            schema: schemas.name_for(marker),
            detail: strings.add(marker.detail(&profile.functions)).index(),
            skink: match &marker.kind {
                MarkerKind::Plain { .. } => None,
                MarkerKind::Optimized { function, tier } => {
                    Some(TypedMarker::Optimized { function: function.index(), tier: tier.clone() })
                }
                MarkerKind::Deopt { function, kind, reason } => Some(TypedMarker::Deopt {
                    function: function.index(),
                    kind: kind.clone(),
                    reason: reason.clone(),
                }),
            },
            fields: marker.fields().map(field).collect(),
        }),
        phase: column(markers, |marker| marker.end_us.is_some().into()),
    }
}

pub fn decode_markers(
    table: &schema::Markers,
    strings: &[String],
    categories: &[Category],
    functions: &[Id<Function>],
) -> Result<Vec<Marker>> {
    let string = |index| cell(strings, index, "stringArray").cloned();
    let field = |(key, value): (&String, &Value)| {
        let name = key.strip_prefix(FIELD_PREFIX)?.to_owned();
        let as_text = |_| FieldValue::Text(value.to_string());
        Some((name, serde_json::from_value(value.clone()).unwrap_or_else(as_text)))
    };
    let marker = |row| {
        let data = cell(&table.data, row, "markers.data")?;
        let function_at = |index: &usize| cell(functions, *index, "funcTable").copied();
        let kind = match &data.skink {
            Some(TypedMarker::Optimized { function, tier }) => {
                MarkerKind::Optimized { function: function_at(function)?, tier: tier.clone() }
            }
            Some(TypedMarker::Deopt { function, kind, reason }) => MarkerKind::Deopt {
                function: function_at(function)?,
                kind: kind.clone(),
                reason: reason.clone(),
            },
            None => {
                let fields: Fields = data.fields.iter().filter_map(field).collect();
                let text = Some(string(data.detail)?).filter(|text| *text != marker::list(&fields));
                MarkerKind::Plain { text: text.unwrap_or_default(), fields }
            }
        };
        Ok(Marker {
            name: string(*cell(&table.name, row, "markers.name")?)?,
            kind,
            category: *cell(categories, *cell(&table.category, row, "markers.category")?, "categories")?,
            start_us: microseconds(*cell(&table.start_time, row, "markers.startTime")?)?,
            end_us: cell(&table.end_time, row, "markers.endTime")?.map(microseconds).transpose()?,
        })
    };
    (0..table.length).map(marker).collect()
}

/// A counter is attached to its process's main thread, or failing that to another thread.
const MEMORY_CATEGORY: &str = "Memory";

pub fn encode_counter(counter: &Counter, profile: &Profile) -> schema::Counter {
    let own = profile.threads.iter().enumerate().filter(|(_, thread)| thread.pid == counter.pid);
    let thread = own.min_by_key(|(_, thread)| thread.tid != thread.pid).map_or(0, |(index, _)| index);
    let start = (counter.points.first().map_or(0, |&(time_us, _)| time_us), 0);
    let rows = || [start].into_iter().chain(counter.points.iter().copied());
    let mut last = 0;
    let (category, unit, color) =
        if counter.is_memory { (MEMORY_CATEGORY, "bytes", "orange") } else { ("Program", "number", "blue") };
    let value_row = json!({ "type": "value", "source": "accumulated", "format": { "unit": unit }, "label": counter.name });
    schema::Counter {
        name: counter.name.clone(),
        pid: counter.pid.to_string(),
        samples: schema::CounterSamples {
            length: counter.points.len() + 1,
            time: column(rows(), |(time_us, _)| milliseconds(time_us)),
            count: column(rows(), |(_, value)| value.wrapping_sub(std::mem::replace(&mut last, value))),
        },
        rest: json!({
            "category": category,
            "description": counter.name,
            "mainThreadIndex": thread,
            "display": {
                "graphType": "line-accumulated",
                "unit": if counter.is_memory { unit } else { "" },
                "color": color,
                "markerSchemaLocation": null,
                "sortWeight": 50,
                "label": counter.name,
                "tooltipRows": [value_row],
            },
        }),
    }
}

pub fn decode_counter(counter: &schema::Counter) -> Result<Counter> {
    let (table, mut value) = (&counter.samples, 0i64);
    let point = |row| {
        value = value.wrapping_add(*cell(&table.count, row, "counter.samples.count")?);
        Ok((microseconds(*cell(&table.time, row, "counter.samples.time")?)?, value))
    };
    let points = (1..table.length).map(point).collect::<Result<_>>()?;
    Ok(Counter {
        name: counter.name.clone(),
        pid: id(&counter.pid)?,
        is_memory: counter.rest["category"] == MEMORY_CATEGORY,
        points,
    })
}

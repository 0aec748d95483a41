//! The `meta` object, which both Firefox formats have.

use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Meta {
    pub version: u32,
    pub preprocessed_profile_version: Option<u32>,
    /// The interval and the start time are in milliseconds.
    pub interval: Option<f64>,
    pub start_time: Option<f64>,
    pub product: String,
    pub categories: Option<Vec<MetaCategory>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct MetaCategory {
    pub name: String,
    pub subcategories: Vec<String>,
}

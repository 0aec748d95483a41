//! Maps pprof's labels to a sample's thread, category, state and context, and back.
//!
//! Skink reserves five keys. Every other label is a tag of the context, and so is a reserved one with a value that Skink
//! would not write.

use std::borrow::Cow;

use anyhow::{Result, ensure};
use skink_profile::{Category, Context, Id, Profile, ThreadState, Wait};

use super::proto::{File, Label};

pub const THREAD: &str = "thread";
pub const PID: &str = "pid";
pub const TID: &str = "tid";
pub const CATEGORY: &str = "category";
/// Only the samples of a thread that did not run have this label.
pub const STATE: &str = "thread_state";
/// Comes before a tag's key that would otherwise be read as a reserved one.
const ESCAPE: &str = "tag.";
/// The limit on the text of all distinct sets of labels. A small file could otherwise repeat a long string without bound.
const MAX_LABEL_BYTES: usize = 256 << 20;

const STATES: [(&str, ThreadState); 8] = [
    ("runnable", ThreadState::Runnable),
    ("blocked", ThreadState::Blocked(Wait::Other)),
    ("blocked:file", ThreadState::Blocked(Wait::File)),
    ("blocked:network", ThreadState::Blocked(Wait::Network)),
    ("blocked:lock", ThreadState::Blocked(Wait::Lock)),
    ("blocked:child", ThreadState::Blocked(Wait::Child)),
    ("blocked:sleep", ThreadState::Blocked(Wait::Sleep)),
    ("blocked:events", ThreadState::Blocked(Wait::Events)),
];

/// What one sample's labels say.
#[derive(Default)]
pub struct Labels {
    pub pid: u32,
    pub tid: u32,
    pub thread_name: String,
    pub category: Option<Category>,
    pub state: ThreadState,
    pub context: Option<Id<Context>>,
}

/// Returns `None` if the thread ran.
pub fn state_name(state: ThreadState) -> Option<&'static str> {
    STATES.iter().find(|known| known.1 == state).map(|known| known.0)
}

/// Returns the label key for a tag of a context.
pub fn tag_key(key: &str) -> Cow<'_, str> {
    if needs_escape(key) { format!("{ESCAPE}{key}").into() } else { key.into() }
}

fn needs_escape(key: &str) -> bool {
    [THREAD, PID, TID, CATEGORY, STATE].contains(&key.trim_start_matches(ESCAPE))
}

impl Labels {
    /// Interns the category and the context in `profile`. `total_bytes` adds up the text that all calls have read.
    pub fn read(
        labels: &[Label],
        file: &File,
        profile: &mut Profile,
        total_bytes: &mut usize,
    ) -> Result<Self> {
        let (mut found, mut context) = (Labels::default(), Context::default());
        let has_tid = labels.iter().any(|label| file.text(label.key).is_ok_and(|key| key == TID));
        for label in labels {
            let (key, value) = (file.text(label.key)?, value_of(label, file)?);
            *total_bytes += key.len() + value.len();
            ensure!(
                *total_bytes <= MAX_LABEL_BYTES,
                "its labels hold more than {} MiB of text, which is the limit",
                MAX_LABEL_BYTES >> 20
            );
            match &*key {
                _ if value.is_empty() => {}
                PID if let Ok(pid) = value.parse() => found.pid = pid,
                TID if let Ok(tid) = value.parse() => found.tid = tid,
                THREAD if has_tid => found.thread_name = value,
                CATEGORY if let Some(category) = profile.categories.add(&value) => {
                    found.category = Some(category)
                }
                STATE if let Some(known) = STATES.iter().find(|known| known.0 == value) => {
                    found.state = known.1
                }
                key => {
                    let key = key.strip_prefix(ESCAPE).filter(|rest| needs_escape(rest)).unwrap_or(key);
                    // pprof allows a key to repeat, and a context does not.
                    let values = context.0.entry(key.to_owned()).or_default();
                    if !values.is_empty() {
                        values.push_str(", ");
                    }
                    values.push_str(&value);
                }
            }
        }
        if found.state == ThreadState::Running && found.category == Some(Category::Waiting) {
            found.state = ThreadState::Blocked(Wait::Other);
        }
        if !context.0.is_empty() {
            found.context = Some(profile.contexts.add(context));
        }
        Ok(found)
    }
}

/// Returns the label's text, or else its number and unit. As in pprof, a 0 without a unit is no value.
fn value_of(label: &Label, file: &File) -> Result<String> {
    Ok(if label.text != 0 {
        file.text(label.text)?.into_owned()
    } else if label.number_unit != 0 {
        format!("{} {}", label.number, file.text(label.number_unit)?)
    } else if label.number != 0 {
        label.number.to_string()
    } else {
        String::new()
    })
}

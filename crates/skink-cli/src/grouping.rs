//! `report --by`: what the time is added up by.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use skink_profile::analysis::{Group, by_file, by_module, by_package, by_sample};
use skink_profile::{Profile, Thread};

const UNTAGGED: &str = "(none)";

#[derive(Clone, PartialEq, Eq)]
pub enum Grouping {
    File,
    Package,
    Module,
    Process,
    Thread,
    /// It has the tag's key.
    Tag(String),
}

impl Grouping {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        Ok(match text {
            "file" => Grouping::File,
            "package" => Grouping::Package,
            "module" => Grouping::Module,
            "process" => Grouping::Process,
            "thread" => Grouping::Thread,
            _ => Grouping::Tag(
                text.strip_prefix("tag:")
                    .ok_or("expected file, package, module, process, thread or tag:KEY")?
                    .to_owned(),
            ),
        })
    }

    pub fn title(&self) -> &'static str {
        match self {
            Grouping::File => "File",
            Grouping::Package => "Package",
            Grouping::Module => "Module, under the one that loaded it",
            Grouping::Process => "Process",
            Grouping::Thread => "Thread",
            Grouping::Tag(_) => "Value",
        }
    }

    /// Whether a group's total can differ from its self weight.
    pub fn is_of_code(&self) -> bool {
        matches!(self, Grouping::File | Grouping::Package | Grouping::Module)
    }

    pub fn groups(&self, profile: &Profile) -> Result<Vec<Group>> {
        let by_thread = |name: &dyn Fn(&Thread) -> String| {
            let names = Vec::from_iter(profile.threads.iter().map(name));
            by_sample(profile, |thread, _| &names[thread])
        };
        Ok(match self {
            Grouping::File => by_file(profile),
            Grouping::Package => by_package(profile),
            Grouping::Module => {
                let groups = by_module(profile);
                ensure!(
                    !groups.is_empty() || profile.run.imported_from.is_none(),
                    "this tool's profile does not say which module is being loaded"
                );
                ensure!(!groups.is_empty(), "no sample was taken while a JavaScript module was being loaded");
                groups
            }
            Grouping::Process => {
                by_thread(&|thread| format!("{} ({})", profile.process_name(thread), thread.pid))
            }
            Grouping::Thread => by_thread(&|thread| {
                format!("{} ({}) of {}", thread.name, thread.tid, profile.process_name(thread))
            }),
            Grouping::Tag(key) => {
                let keys = BTreeSet::from_iter(
                    profile.contexts.values().flat_map(|context| context.0.keys().map(String::as_str)),
                );
                ensure!(
                    !keys.is_empty(),
                    "the profile has no tags. Record with --requests, or set tags with `withTags`"
                );
                ensure!(
                    keys.contains(key.as_str()),
                    "no sample has the tag {key}. There are: {}",
                    Vec::from_iter(keys).join(", ")
                );
                by_sample(profile, |_, sample| profile.tag(sample, key).unwrap_or(UNTAGGED))
            }
        })
    }
}

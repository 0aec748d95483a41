//! Gives the samples of a profile their contexts.

use rustc_hash::{FxHashMap, FxHashSet};
use skink_profile::{Context, Id, Profile};

use super::locate::RawFrame;
use super::requests::{Requests, request_id};
use super::stacks::{RawStack, Stacks};
use super::thread::RawSample;

/// Each request that has a tag of its own needs a context. Beyond this many, only those that are kept individually get one.
const MAX_TAGGED_REQUESTS: usize = 20_000;

/// A process's id, and a request's number in it.
type RequestKey = (u32, u32);

pub struct Contexts<'a> {
    stacks: &'a Stacks,
    requests: &'a Requests,
    /// The requests that are kept individually.
    kept: FxHashSet<RequestKey>,
    tagged: FxHashSet<RequestKey>,
    added: FxHashMap<(Id<RawFrame>, Option<RequestKey>), Id<Context>>,
}

impl<'a> Contexts<'a> {
    /// The profile must have its routes.
    pub fn new(stacks: &'a Stacks, requests: &'a Requests, profile: &Profile) -> Self {
        let ids = profile
            .routes
            .iter()
            .flat_map(|route| &route.slowest)
            .filter_map(|request| request.id.split_once('.'));
        let kept = ids.filter_map(|(pid, number)| pid.parse().ok().zip(number.parse().ok())).collect();
        Contexts { stacks, requests, kept, tagged: FxHashSet::default(), added: FxHashMap::default() }
    }

    /// Returns a sample's stack without its context, and that context.
    pub fn split(
        &mut self,
        sample: &RawSample,
        pid: u32,
        profile: &mut Profile,
    ) -> (Id<RawStack>, Option<Id<Context>>) {
        let RawStack { parent, frame } = self.stacks.stacks[sample.stack];
        let (RawFrame::Context(raw), Some(stack)) = (&self.stacks.frames[frame], parent) else {
            return (sample.stack, None);
        };
        let request = (pid, sample.request);
        if sample.request != 0 && self.tagged.len() < MAX_TAGGED_REQUESTS {
            self.tagged.insert(request);
        }
        let request =
            Some(request).filter(|request| self.tagged.contains(request) || self.kept.contains(request));
        let add = || {
            profile
                .contexts
                .add(self.requests.in_profile(raw, request.map(|(pid, number)| request_id(pid, number))))
        };
        (stack, Some(*self.added.entry((frame, request)).or_insert_with(add)))
    }
}

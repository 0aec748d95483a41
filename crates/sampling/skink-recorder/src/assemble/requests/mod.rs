//! Follows the requests that a service answers, and what its samples work for.
//!
//! A sample has the number of its request, and the names of its route and of the program's tags. When a request has ended, its
//! time is divided with the help of its event loop's `timeline`, and added to its route's `totals`.

mod parts;
mod routes;
mod timeline;
mod totals;

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use skink_profile::Context;
use skink_profile::requests::{REQUEST_TAG, ROUTE_TAG, Route};
use skink_wire::Purpose;
use skink_wire::record::{self, Envelope, InstanceId, NameKind, RequestEnd};

pub use self::parts::Wait;
use self::parts::{Splitter, Sums};
use self::routes::{RouteId, Routes};
use self::timeline::{Tick, Timeline};
pub use self::totals::request_id;
use self::totals::{Finished, Totals};
use super::recent::Recent;
use crate::code::ScriptTexts;
use crate::processes::Processes;
use crate::{Keep, Options};

/// A request's time is divided this long after its end, when the next sample and the scheduler's figures have come.
const SETTLE_NS: u64 = 250_000_000;
/// Any further waits of a request count as waits for something unknown.
const MAX_WAITS: usize = 10_000;

/// What a sample worked for, apart from its request's number. Many samples share one.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct RawContext {
    route: Option<RouteId>,
    tags: Option<Rc<Context>>,
}

enum Named {
    Route(RouteId),
    Tags(Rc<Context>),
}

struct Ended {
    from: Envelope,
    pid: u32,
    record: RequestEnd,
    route: RouteId,
}

/// A number in one process instance.
type Key = (InstanceId, u32);

pub struct Requests {
    period_ns: u64,
    is_following: bool,
    is_evicting: bool,
    routes: Routes,
    names: Recent<Key, Named, { 1 << 15 }>,
    /// The route that each request had last, if it has samples that were taken before its route was known.
    late_routes: Recent<Key, Option<RouteId>, { 1 << 12 }>,
    waits: Recent<Key, Vec<Wait>, { 1 << 15 }>,
    /// By thread.
    timelines: FxHashMap<Key, Timeline>,
    unsettled: VecDeque<Ended>,
    totals: Totals,
}

impl Requests {
    pub fn new(options: &Options) -> Self {
        let (routes, names, late_routes, waits, timelines, unsettled, totals) = Default::default();
        let Keep { time, bytes } = options.keep;
        let (period_ns, is_following, is_evicting) =
            (options.period_ns(), options.requests, time.is_some() || bytes.is_some());
        Requests {
            period_ns,
            is_following,
            is_evicting,
            routes,
            names,
            late_routes,
            waits,
            timelines,
            unsettled,
            totals,
        }
    }

    pub fn on_name(&mut self, from: Envelope, name: record::Name, text: &[u8], texts: &ScriptTexts) {
        let text = String::from_utf8_lossy(text);
        let named = match NameKind::from_wire(name.kind) {
            Some(NameKind::Route) => Named::Route(self.routes.of_pattern(&text)),
            Some(NameKind::Path) => Named::Route(self.routes.of_path(&text, texts, from.time_ns)),
            Some(NameKind::Tags) => {
                let words = Vec::from_iter(text.split_terminator('\0').map(str::to_owned));
                Named::Tags(Rc::new(Context(
                    words.as_chunks().0.iter().cloned().map(|[key, value]| (key, value)).collect(),
                )))
            }
            Some(NameKind::Source) => return self.routes.read_source(&text, false),
            None => return,
        };
        self.names.insert((from.instance, name.id), named);
    }

    fn named_route(&mut self, instance: InstanceId, name: u32) -> Option<RouteId> {
        if let Named::Route(route) = self.names.get((instance, name))? { Some(*route) } else { None }
    }

    /// Returns `None` if the request's route is not known yet. It is then noted when it becomes known.
    fn route_of(&mut self, instance: InstanceId, purpose: Purpose) -> Option<RouteId> {
        let (key, named) = ((instance, purpose.request), self.named_route(instance, purpose.route));
        match self.late_routes.get(key) {
            Some(late) => {
                *late = named.or(*late);
                *late
            }
            None => named.or_else(|| {
                self.late_routes.insert(key, None);
                None
            }),
        }
    }

    /// Whether a sample with this purpose would get a better context if it waited.
    pub fn awaits_route(&mut self, instance: InstanceId, purpose: Purpose) -> bool {
        purpose.request != 0 && self.route_of(instance, purpose).is_none()
    }

    pub fn context(&mut self, instance: InstanceId, purpose: Purpose) -> Option<RawContext> {
        let route = (purpose.request != 0)
            .then(|| self.route_of(instance, purpose).unwrap_or_else(|| self.routes.unknown()));
        let named = (purpose.tags != 0).then(|| self.names.get((instance, purpose.tags))).flatten();
        let tags = if let Some(Named::Tags(tags)) = named { Some(tags.clone()) } else { None };
        (route.is_some() || tags.is_some()).then_some(RawContext { route, tags })
    }

    /// Returns the timeline of the sending thread, which has an event loop that serves requests.
    fn timeline(&mut self, from: Envelope) -> &mut Timeline {
        self.timelines.entry((from.instance, from.tid)).or_insert_with(|| Timeline::new(self.period_ns))
    }

    pub fn on_sample(&mut self, from: Envelope, cpu_ns: u64, weight_ns: u64, purpose: Purpose) {
        if self.is_following
            && (purpose.request != 0 || self.timelines.contains_key(&(from.instance, from.tid)))
        {
            let route =
                Some(purpose).filter(|it| it.request != 0).and_then(|it| self.route_of(from.instance, it));
            self.timeline(from).on_sample(from.time_ns, cpu_ns, weight_ns, purpose.request, route);
        }
    }

    pub fn on_sleep(&mut self, from: Envelope, start_ns: u64) {
        self.timeline(from).on_sleep(start_ns, from.time_ns);
    }

    pub fn on_collection(&mut self, from: Envelope, start_ns: u64) {
        if let Some(timeline) = self.timelines.get_mut(&(from.instance, from.tid)) {
            timeline.on_collection(start_ns);
        }
    }

    pub fn on_runnable(&mut self, thread: Key, now_ns: u64, runnable_ns: u64) {
        if let Some(timeline) = self.timelines.get_mut(&thread) {
            timeline.on_runnable(now_ns, runnable_ns);
        }
    }

    /// A thread's sleeps are not all known while it is paused, so its timeline begins again.
    pub fn on_thread_stopped(&mut self, from: Envelope, window_start_ns: u64) {
        if self.timelines.contains_key(&(from.instance, from.tid)) {
            self.settle(u64::MAX, window_start_ns);
            self.timelines.remove(&(from.instance, from.tid));
        }
    }

    pub fn on_wait(&mut self, request: Key, wait: Wait) {
        match self.waits.get(request) {
            Some(waits) if waits.len() < MAX_WAITS => waits.push(wait),
            Some(_) => {}
            None => self.waits.insert(request, vec![wait]),
        }
    }

    pub fn on_end(&mut self, from: Envelope, pid: u32, record: RequestEnd) {
        let route = self.named_route(from.instance, record.route).unwrap_or_else(|| self.routes.unknown());
        if let Some(late) = self.late_routes.get((from.instance, record.request)) {
            *late = Some(route);
        }
        self.unsettled.push_back(Ended { from, pid, record, route });
    }

    /// Adds the requests that ended long enough ago to the totals.
    pub fn settle(&mut self, now_ns: u64, window_start_ns: u64) {
        let (unknown_loop, is_due) =
            (Timeline::default(), |it: &mut Ended| now_ns.saturating_sub(it.from.time_ns) >= SETTLE_NS);
        while let Some(Ended { from, pid, record, route }) = self.unsettled.pop_front_if(is_due) {
            let Requests { timelines, late_routes, routes, waits, .. } = self;
            let route_of = |tick: &Tick| {
                let late = || late_routes.get((from.instance, tick.request)).and_then(|late| *late);
                (tick.request != 0).then_some(())?;
                Some(tick.route.or_else(late).unwrap_or_else(|| routes.unknown()))
            };
            let timeline = timelines.get(&(from.instance, from.tid)).unwrap_or(&unknown_loop);
            let started_ns = record.started_ns.min(from.time_ns);
            let arrived_ns = record.arrived_ns.min(started_ns);
            let sums = Splitter { timeline, request: record.request, route_of, sums: Sums::default() }.split(
                [arrived_ns, started_ns, from.time_ns],
                &waits.remove((from.instance, record.request)).unwrap_or_default(),
            );
            let status = u16::try_from(record.status).ok().filter(|&status| status != 0);
            let finished =
                Finished { pid, number: record.request, arrived_ns, end_ns: from.time_ns, status, sums };
            self.totals.add(route, &finished, window_start_ns, self.is_evicting);
        }
    }

    pub fn evict_before(&mut self, time_ns: u64) {
        self.totals.evict_before(time_ns);
    }

    pub fn tidy(&mut self, processes: &Processes) {
        let is_needed = |instance| {
            processes.contains(instance) || self.unsettled.iter().any(|it| it.from.instance == instance)
        };
        self.timelines.retain(|&(instance, _), _| is_needed(instance));
    }

    /// Call this before a profile is built, since it decides how paths are named.
    pub fn read_scripts(&mut self, texts: &ScriptTexts) {
        if self.routes.has_undecided_paths() {
            self.routes.read_scripts(texts);
        }
    }

    pub fn routes(&self, origin_ns: u64) -> Vec<Route> {
        self.totals.in_profile(&self.routes, origin_ns)
    }

    /// Skink's own tags replace any of the program's with the same keys.
    pub fn in_profile(&self, raw: &RawContext, request: Option<String>) -> Context {
        let mut context = raw.tags.as_deref().cloned().unwrap_or_default();
        context.0.extend(raw.route.map(|route| (ROUTE_TAG.to_owned(), self.routes.name(route))));
        context.0.extend(request.map(|id| (REQUEST_TAG.to_owned(), id)));
        context
    }

    pub fn warning(&self) -> Option<String> {
        self.routes.warning()
    }
}

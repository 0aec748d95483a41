//! Caches the loaded files that walks have passed through. Each is announced to the recorder when it is first seen.

use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering};

use bytemuck::Zeroable;
use skink_unwind::{CodeAddress, JitRule, JitUnwind, Module, Modules};
use skink_wire::record::{self, InstanceId};

use super::adapter::Adapter;
use super::elf::Layout;
use super::library::{self, RegisteredCode};
use super::loader::{Loader, Object};
use super::memory::LiveMemory;
use super::{Session, Threads, replaced, send, system};

const CACHED_MODULES: usize = 64;

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// Invalidates all that is cached about loaded files. Call it before and after `dlclose`.
pub fn modules_changed() {
    GENERATION.fetch_add(1, Ordering::AcqRel);
}

#[derive(Clone, Copy, Zeroable)]
struct Known {
    object: Object,
    /// 0 if `dlclose` is reported, which makes fingerprints unnecessary.
    fingerprint: u64,
    id: u32,
    layout: Layout,
}

#[derive(Zeroable)]
pub struct ModuleCache {
    generation: u32,
    last_id: u32,
    /// How many files have been added in this generation. Once the cache is full, the oldest are evicted.
    added: usize,
    known: [Known; CACHED_MODULES],
}

/// A view of the cache for one walk.
pub struct LiveModules<'a> {
    cache: &'a mut ModuleCache,
    session: &'a Session,
    registered: &'a RegisteredCode,
    memory: LiveMemory,
    current: (Range<u64>, Module<'static>),
    /// An adapter's unwind rule for the interrupted instruction.
    leaf_rule: Option<(CodeAddress, JitRule)>,
    generated_code: Range<u64>,
    /// If this is set the sample must be dropped, since the recorder would misread addresses in a file that it does not
    /// know.
    pub announcement_lost: bool,
}

impl<'a> LiveModules<'a> {
    pub fn new(cache: &'a mut ModuleCache, session: &'a Session, registered: &'a RegisteredCode) -> Self {
        let generation = GENERATION.load(Ordering::Acquire);
        if cache.generation != generation {
            (cache.generation, cache.added) = (generation, 0);
        }
        let memory = LiveMemory::checked();
        LiveModules {
            cache,
            session,
            registered,
            memory,
            current: Default::default(),
            leaf_rule: None,
            generated_code: 0..0,
            announcement_lost: false,
        }
    }

    pub fn consult(&mut self, adapter: &dyn Adapter, leaf: CodeAddress, memory: &mut LiveMemory) {
        self.generated_code = adapter.generated_code();
        self.leaf_rule = adapter.unwind_rule(leaf.lookup(), memory).map(|rule| (leaf, rule));
    }

    /// Makes the file at `address` current. The loader is asked every time, because glibc unloads some files without
    /// calling `dlclose`.
    #[inline(never)]
    fn switch_to(&mut self, address: u64) -> Option<()> {
        let object = self.session.resources.loader.find(address, &mut self.memory)?;
        let fingerprint = match self.session.resources.threads {
            Threads::Registered(_) => 0,
            Threads::Listed(_) => replaced::fingerprint(&object, &mut self.memory),
        };
        let mut cached = self.cache.known.iter().take(self.cache.added);
        let known = match cached.find(|known| (known.object, known.fingerprint) == (object, fingerprint)) {
            Some(known) if fingerprint == 0 || replaced::is_announced(fingerprint) => *known,
            _ => self.add(object, fingerprint)?,
        };
        let range = known.layout.start..known.layout.end;
        range.contains(&address).then(|| {
            // SAFETY: the loader has just said that the file is loaded. A file with a frame on this
            // stack stays loaded during the walk, or the target could not return into it.
            self.current = (range, unsafe { known.layout.module(known.id) });
        })
    }

    #[cold]
    fn add(&mut self, object: Object, fingerprint: u64) -> Option<Known> {
        let bias = object.bias(&mut self.memory)?;
        let (layout, record) = [object.start, bias, self.session.resources.loader.program_header]
            .into_iter()
            .find_map(|elf_header| {
                let mut record = record::Module { bias, ..Zeroable::zeroed() };
                let layout = Layout::read(elf_header, bias, &mut self.memory, &mut record)?;
                (layout.start..layout.end).contains(&object.start).then_some((layout, record))
            })?;
        let mut buffer = [0; libc::PATH_MAX as usize];
        if !send(
            &record,
            absolute_path(&object, &self.session.resources.loader, &mut self.memory, &mut buffer)?,
        ) {
            self.announcement_lost = true;
            return None;
        }
        if fingerprint != 0 {
            replaced::on_announced(fingerprint, layout.start..layout.end);
        }
        let cache = &mut *self.cache;
        cache.last_id = cache.last_id.wrapping_add(1).max(1);
        let known = Known { object, fingerprint, id: cache.last_id, layout };
        *cache.known.get_mut(cache.added % CACHED_MODULES)? = known;
        cache.added = cache.added.saturating_add(1);
        Some(known)
    }
}

impl Modules for LiveModules<'_> {
    #[inline]
    fn find(&mut self, address: u64) -> Option<&Module<'_>> {
        if self.generated_code.contains(&address) {
            return None;
        }
        if !self.current.0.contains(&address) {
            self.switch_to(address)?;
        }
        Some(&self.current.1)
    }

    fn first_stack_pointer(&self) -> Option<u64> {
        Some(system::first_stack_pointer())
    }

    #[inline]
    fn jit_unwind(&mut self, address: CodeAddress) -> Option<JitUnwind> {
        if let Some((_, rule)) = self.leaf_rule.filter(|&(leaf, _)| leaf == address) {
            return Some(JitUnwind::Rule(rule));
        }
        if let Some(found) = self.registered.find(address) {
            return library::jit_unwind(found);
        }
        let Session { channel, instance, ancestors, .. } = self.session;
        let instances =
            [instance].into_iter().chain(ancestors).map(|id| InstanceId(id.load(Ordering::Relaxed)));
        instances
            .take_while(|&id| id != InstanceId::NONE)
            .find_map(|id| channel.unwind_rules.find(id, address.lookup()))
            .map(|rule| JitUnwind::Rule(bytemuck::cast(rule)))
    }
}

/// Returns the file's absolute path. The vDSO, which has no file, keeps its bare name.
fn absolute_path<'b>(
    object: &Object,
    loader: &Loader,
    memory: &mut LiveMemory,
    buffer: &'b mut [u8],
) -> Option<&'b [u8]> {
    let mut name = object.name(memory)?;
    if memory.copy_string(name, &mut [0]) == 0 {
        let Some(path) = loader.program_path else { return Some(system::program_path(buffer)) };
        name = path;
    }
    let mut length = memory.copy_string(name, buffer);
    let path = buffer.get(..length)?;
    if path.contains(&b'/') && !path.starts_with(b"/") {
        let folder = system::working_directory(buffer)?.len();
        *buffer.get_mut(folder)? = b'/';
        length = folder + 1 + memory.copy_string(name, buffer.get_mut(folder + 1..)?);
    }
    buffer.get(..length)
}

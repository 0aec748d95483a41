/// What kind of work a frame does. A sample's category is its leaf's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Category {
    /// Unknown code, and time that no sample covers.
    Other,
    JavaScript,
    WebAssembly,
    GarbageCollection,
    Compilation,
    Native,
    /// Native code whose call is running in the kernel.
    System,
    Waiting,
    /// Skink's own work in the target, outside the signal handler.
    Profiler,
    /// The code of a JIT that has no adapter.
    Jit,
}

impl Category {
    pub const ALL: [Category; 10] = [
        Category::Other,
        Category::JavaScript,
        Category::WebAssembly,
        Category::GarbageCollection,
        Category::Compilation,
        Category::Native,
        Category::System,
        Category::Waiting,
        Category::Profiler,
        Category::Jit,
    ];

    /// Saved files and JSON output hold these names: they cannot change.
    pub fn name(self) -> &'static str {
        match self {
            Category::Other => "Other",
            Category::JavaScript => "JavaScript",
            Category::WebAssembly => "WebAssembly",
            Category::GarbageCollection => "GC",
            Category::Compilation => "Compilation",
            Category::Native => "Native",
            Category::System => "System",
            Category::Waiting => "Waiting",
            Category::Profiler => "Profiler",
            Category::Jit => "JIT",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|category| category.name() == name)
    }
}

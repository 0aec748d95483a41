//! Categories of work, such as JavaScript or garbage collection.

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
    /// Code from a JIT that has no adapter.
    Jit,
    /// A category that the profiled program named: an index into its profile's [`Categories`].
    Own(u8),
}

/// The names of one profile's categories.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Categories {
    own: Vec<String>,
}

/// Saved files and JSON output contain these names, so they must not change.
const BUILT_IN: [(Category, &str); 10] = [
    (Category::Other, "Other"),
    (Category::JavaScript, "JavaScript"),
    (Category::WebAssembly, "WebAssembly"),
    (Category::GarbageCollection, "GC"),
    (Category::Compilation, "Compilation"),
    (Category::Native, "Native"),
    (Category::System, "System"),
    (Category::Waiting, "Waiting"),
    (Category::Profiler, "Profiler"),
    (Category::Jit, "JIT"),
];

impl Category {
    /// Returns the category's index in [`Categories::all`].
    pub fn index(self) -> usize {
        match self {
            Category::Own(index) => BUILT_IN.len() + usize::from(index),
            _ => BUILT_IN.iter().position(|&(known, _)| known == self).unwrap_or_default(),
        }
    }
}

impl Categories {
    pub const MOST_OWN: usize = 255;

    pub fn all(&self) -> impl Iterator<Item = (Category, &str)> {
        let own = self.own.iter().enumerate().map(|(index, name)| (Category::Own(index as u8), &**name));
        BUILT_IN.into_iter().chain(own)
    }

    pub fn name(&self, category: Category) -> &str {
        self.all().nth(category.index()).map_or("", |(_, name)| name)
    }

    /// Returns the category with this name, adding it if necessary. Returns `None` if the name is new and the table
    /// is full.
    pub fn add(&mut self, name: &str) -> Option<Category> {
        let known = self.all().find(|&(_, known)| known == name).map(|(category, _)| category);
        known.or_else(|| {
            (self.own.len() < Self::MOST_OWN).then(|| {
                self.own.push(name.to_owned());
                Category::Own((self.own.len() - 1) as u8)
            })
        })
    }
}

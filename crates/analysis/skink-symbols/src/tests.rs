use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Instant, SystemTime};

use object::{Object, ObjectSymbol};
use skink_profile::Library;
use tempfile::TempDir;

use crate::library::{LibrarySymbols, MAX_COPIED_FILE_BYTES, Source};
use crate::units::RETENTION;
use crate::worker::MAX_OPEN_LIBRARIES;
use crate::{NativeAddress, Symbolizer, hexadecimal};

/// A shared library with each function in a unit of its own. Function N is declared on line N + 1.
struct Built {
    library: Library,
    addresses: Vec<u64>,
}

/// `padding` makes the file larger. Each of `functions` is a name, and the flags for its unit.
fn build(folder: &Path, functions: &[(&str, &str)], link_flags: &str, padding: u64) -> Built {
    let gcc = |flags: &str, files: &[PathBuf], output: &Path| {
        let mut command = Command::new("gcc");
        command.args(["-O1", "-fPIC"]).args(flags.split_whitespace()).args(files).arg("-o").arg(output);
        assert!(command.status().unwrap().success());
    };
    let mut objects = Vec::new();
    for (index, (name, flags)) in functions.iter().enumerate() {
        let [source, object] = ["c", "o"].map(|ending| folder.join(format!("unit{index}.{ending}")));
        let function = format!("int {name}(int n) {{ return n * {}; }}", index + 3);
        let text =
            format!("{}{function}\nconst char padding{index}[{padding} + 1] = {{1}};", "\n".repeat(index));
        fs::write(&source, text).unwrap();
        gcc(&format!("-c {flags}"), &[source], &object);
        objects.push(object);
    }
    let path = folder.join("library.so");
    gcc(&format!("-shared {link_flags}"), &objects, &path);
    let content = fs::read(&path).unwrap();
    let elf = object::read::elf::ElfFile64::<object::Endianness>::parse(&content[..]).unwrap();
    Built {
        library: Library {
            path: path.display().to_string(),
            build_id: hexadecimal(elf.build_id().unwrap().unwrap_or_default()),
        },
        addresses: functions.iter().map(|(name, _)| elf.symbol_by_name(name).unwrap().address()).collect(),
    }
}

fn build_large(folder: &TempDir, names: [&str; 2], link_flags: &str) -> Built {
    build(folder.path(), &names.map(|name| (name, "-g")), link_flags, MAX_COPIED_FILE_BYTES)
}

struct Opened {
    symbols: LibrarySymbols,
    addresses: Vec<u64>,
    warnings: Vec<String>,
}

impl Built {
    fn open(&self) -> Opened {
        let source = Source::open_now(&self.library, 0, 0).map(Source::Open);
        let symbols = LibrarySymbols::new(self.library.clone(), source);
        Opened { symbols, addresses: self.addresses.clone(), warnings: Vec::new() }
    }
}

impl Opened {
    /// A function's name, and the line of its declaration.
    fn function(&mut self, index: usize) -> (String, Option<u32>) {
        let frame = self.symbols.frames_at(self.addresses[index], &mut self.warnings).remove(0);
        (frame.name, frame.declared_line)
    }
}

fn declared(name: &str, line: u32) -> (String, Option<u32>) {
    (name.to_owned(), Some(line))
}

#[test]
fn each_unit_has_its_lines_however_the_dwarf_is_stored() {
    for (flags, link_flags) in [
        ("-gdwarf-4", ""),
        ("-gdwarf-5", "-gz"),
        ("-g", "-Wl,--compress-debug-sections=zlib-gnu"),
        ("-g -gdwarf64", ""),
        ("-g -flto", "-g -flto"),
    ] {
        let folder = TempDir::new().unwrap();
        let functions = [("first", flags), ("second", flags), ("third", flags)];
        let mut opened = build(folder.path(), &functions, link_flags, MAX_COPIED_FILE_BYTES).open();
        assert_eq!(opened.function(1), declared("second", 2), "{flags}");
        assert_eq!(opened.function(2), declared("third", 3), "{flags}");
        opened.symbols.shrink(Instant::now() + RETENTION);
        assert_eq!(opened.function(0), declared("first", 1), "{flags}");
    }
}

#[test]
fn units_are_found_without_aranges() {
    let folder = TempDir::new().unwrap();
    let built = build(folder.path(), &[("first", "-g"), ("bare", ""), ("third", "-g")], "", 0);
    let removed = Command::new("objcopy").args(["-R", ".debug_aranges", &built.library.path]).status();
    assert!(removed.unwrap().success());
    let mut opened = built.open();
    let expected = [declared("first", 1), ("bare".to_owned(), None), declared("third", 3)];
    assert_eq!([0, 1, 2].map(|index| opened.function(index)), expected);
}

#[test]
fn a_long_name_is_read_whole() {
    let (folder, name) = (TempDir::new().unwrap(), "long".repeat(1000));
    let built = build(folder.path(), &[(&name, "")], "", MAX_COPIED_FILE_BYTES);
    assert_eq!(built.open().function(0).0, name);
}

#[test]
fn a_file_that_is_overwritten_or_truncated_gives_a_warning_and_no_wrong_name() {
    for link_flags in ["-Wl,--build-id", "-Wl,--build-id=none"] {
        let folders = [(); 2].map(|()| TempDir::new().unwrap());
        let other = fs::read(build_large(&folders[1], ["wrong", "untrue"], link_flags).library.path).unwrap();
        for content in [&other[..], &other[..100]] {
            let built = build_large(&folders[0], ["first", "second"], link_flags);
            // Timestamps may be too coarse to tell the build from the write that follows it.
            File::open(&built.library.path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
            let (mut unread, mut read) = (built.open(), built.open());
            assert_eq!(read.function(0), declared("first", 1));
            fs::write(&built.library.path, content).unwrap();
            for (opened, subject) in [(&mut unread, "Functions"), (&mut read, "Some functions")] {
                for _ in 0..2 {
                    assert_eq!(opened.function(1), (format!("library.so+{:#x}", built.addresses[1]), None));
                }
                let cause = "the file has changed since it was loaded";
                assert_eq!(
                    opened.warnings,
                    [format!("{subject} in {} have no names: {cause}.", built.library.path)]
                );
            }
        }
    }
}

#[test]
fn a_file_that_is_touched_or_replaced_by_another_keeps_its_names() {
    let folder = TempDir::new().unwrap();
    let built = build_large(&folder, ["first", "second"], "-Wl,--build-id");
    let mut opened = built.open();
    File::open(&built.library.path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert_eq!(opened.function(0), declared("first", 1));
    fs::remove_file(&built.library.path).unwrap();
    build_large(&folder, ["wrong", "untrue"], "-Wl,--build-id");
    assert_eq!((opened.function(1), opened.warnings), (declared("second", 2), vec![]));
}

#[test]
fn a_small_file_keeps_its_names_when_it_is_truncated() {
    let folder = TempDir::new().unwrap();
    let built = build(folder.path(), &[("first", "-g")], "", 0);
    let mut opened = built.open();
    fs::write(&built.library.path, "").unwrap();
    assert_eq!(opened.function(0), declared("first", 1));
}

#[test]
fn many_libraries_keep_their_names_with_few_descriptors() {
    for (defers, open_files) in [(false, MAX_OPEN_LIBRARIES), (true, 0)] {
        let folder = TempDir::new().unwrap();
        let built = build_large(&folder, ["first", "second"], "");
        let mut symbolizer = Symbolizer::new(defers);
        let libraries = Vec::from_iter((0..2 * MAX_OPEN_LIBRARIES).map(|index| {
            let path = format!("{}.{index}", built.library.path);
            fs::hard_link(&built.library.path, &path).unwrap();
            symbolizer.add(Library { path, ..built.library.clone() }, 0, 0)
        }));
        for (&address, name) in built.addresses.iter().zip(["first", "second"]) {
            let asked = Vec::from_iter(libraries.iter().map(|&library| NativeAddress { library, address }));
            asked.iter().for_each(|&address| symbolizer.look_up(address));
            assert_eq!(symbolizer.wait(), [""; 0]);
            assert!(asked.iter().all(|&address| symbolizer.frames_at(address).unwrap()[0].name == name));
        }
        let targets =
            fs::read_dir("/proc/self/fd").unwrap().flatten().flat_map(|entry| fs::read_link(entry.path()));
        let folder = folder.path().canonicalize().unwrap();
        assert!(targets.filter(|target| target.starts_with(&folder)).count() <= open_files);
    }
}

//! A process that Skink did not start, as `/proc` shows it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use skink_files::Mapping;
use skink_recorder::proc::{ids_in, status_field};

pub struct Process {
    pub pid: u32,
    /// An open file stays tied to its process, even if another gets the same id.
    stat: File,
}

impl Process {
    pub fn open(pid: u32) -> io::Result<Self> {
        let stat = File::open(format!("/proc/{pid}/stat"))
            .map_err(|_| io::Error::other("there is no such process"))?;
        Ok(Process { pid, stat })
    }

    pub fn folder(&self) -> PathBuf {
        format!("/proc/{}", self.pid).into()
    }

    /// Returns the text of a file in the process's folder, or nothing if it cannot be read.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join(name)).unwrap_or_default()).into_owned()
    }

    /// Returns the value of one line of the process's `status`, or nothing if there is none.
    pub fn status(&self, name: &str) -> String {
        status_field(&self.read("status"), name).unwrap_or_default().to_owned()
    }

    pub fn command(&self) -> Vec<String> {
        self.read("cmdline").trim_end_matches('\0').split('\0').map(str::to_owned).collect()
    }

    /// Returns the state's letter and the parent's id, which follow the process's name in parentheses.
    fn state_and_parent(&self) -> Option<(char, u32)> {
        let mut bytes = [0; 128];
        let length = self.stat.read_at(&mut bytes, 0).ok()?;
        let text = String::from_utf8_lossy(&bytes[..length]);
        let mut fields = text.rsplit_once(") ")?.1.split(' ');
        Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
    }

    pub fn is_running(&self) -> bool {
        self.state_and_parent().is_some_and(|(state, _)| !"ZX".contains(state))
    }

    pub fn is_stopped(&self) -> bool {
        self.state_and_parent().is_some_and(|(state, _)| state == 'T')
    }

    pub fn mappings(&self) -> io::Result<Vec<Mapping>> {
        skink_files::mappings(&self.folder())
    }

    /// Returns whether the process maps a memory file whose name begins with `name`.
    pub fn maps_memory_file(&self, name: &str) -> bool {
        self.read("maps").contains(&format!(" /memfd:{name}"))
    }

    /// Returns each open descriptor with what its link says.
    pub fn descriptors(&self) -> impl Iterator<Item = (u32, String)> {
        let folder = self.folder().join("fd");
        ids_in(folder.clone()).filter_map(move |descriptor| {
            Some((descriptor, fs::read_link(folder.join(descriptor.to_string())).ok()?.to_str()?.to_owned()))
        })
    }

    pub fn parent(&self) -> Option<u32> {
        self.state_and_parent().map(|(_, parent)| parent)
    }
}

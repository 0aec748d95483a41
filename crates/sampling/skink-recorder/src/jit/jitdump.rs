//! The jitdump format, as in Linux's `tools/perf/Documentation/jitdump-specification.txt`.
//!
//! `linux-perf-data` reads it too, but a damaged size or count makes that panic or run out of memory, which
//! here would cost the whole recording.

use std::ops::Range;
use std::rc::Rc;

use gimli::{EndianSlice, LittleEndian, Reader};
use rustc_hash::FxHashMap;
use skink_profile::text::counted;

use super::growing_file::{Format, Progress};
use super::names::{self, LineEntry, Namesakes};
use super::unwinding::{self, Publisher, Row};
use crate::code::Code;
use crate::code::replay::History;
use crate::os;

const MAGIC: u32 = 0x4a69_5444;
const HEADER_BYTES: usize = 40;
const RECORD_HEADER_BYTES: usize = 16;
const MAX_RECORD_BYTES: usize = 256 << 20;
const FLAG_ARCH_TIMESTAMP: u64 = 1;

const CODE_LOAD: u32 = 0;
const CODE_MOVE: u32 = 1;
const CODE_DEBUG_INFO: u32 = 2;
const CODE_UNWINDING_INFO: u32 = 4;

type Bytes<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Default)]
pub struct JitDump {
    pub history: History,
    process_start_ns: u64,
    has_our_clock: bool,
    /// Line tables for code that has yet to be loaded, by its address.
    lines: FxHashMap<u64, Vec<LineEntry>>,
    /// The CFI for the next code that is loaded.
    eh_frame: Option<Vec<u8>>,
    /// Unwind rules by the address of their code, kept in case the code moves.
    rows: FxHashMap<u64, Rc<[Row]>>,
    namesakes: Namesakes,
    has_published: bool,
    has_no_room_for_rules: bool,
    bad_records: u64,
    /// Why nothing more can be read.
    fatal: Option<String>,
}

impl JitDump {
    pub fn new(process_start_ns: u64) -> Self {
        JitDump { process_start_ns, ..Default::default() }
    }

    pub fn feed(&mut self, bytes: &[u8], offset: u64, publisher: Option<Publisher>) -> Progress {
        let mut consumed = 0;
        if offset == 0 {
            self.fatal = None;
        }
        while self.fatal.is_none() {
            let (rest, at) = (&bytes[consumed..], offset + consumed as u64);
            // After `exec`, a runtime may add a whole jitdump to the old one.
            let is_header = at == 0 || rest.starts_with(&MAGIC.to_le_bytes());
            let Some(size) = (if is_header { self.header_size(rest) } else { self.record_size(rest, at) })
            else {
                break;
            };
            let Some(whole) = rest.get(..size) else { return Progress { consumed, wanted: size } };
            if !is_header && self.record(Bytes::new(whole, LittleEndian), publisher).is_err() {
                self.bad_records += 1;
            }
            consumed += size;
        }
        Progress { consumed, wanted: 0 }
    }

    fn header_size(&mut self, bytes: &[u8]) -> Option<usize> {
        let header = bytes.first_chunk::<HEADER_BYTES>().filter(|header| !is_unwritten(&header[..]))?;
        let [magic, _version, size, .., flags, _] = bytemuck::pod_read_unaligned::<[u32; 10]>(header);
        if magic != MAGIC || !(HEADER_BYTES..=MAX_RECORD_BYTES).contains(&(size as usize)) {
            self.fatal = Some("is not a jitdump: its header is wrong".to_owned());
            return None;
        }
        self.has_our_clock = u64::from(flags) & FLAG_ARCH_TIMESTAMP == 0;
        Some(size as usize)
    }

    fn record_size(&mut self, bytes: &[u8], offset: u64) -> Option<usize> {
        let header =
            bytes.first_chunk::<RECORD_HEADER_BYTES>().filter(|header| !is_unwritten(&header[..]))?;
        let [_kind, size, ..] = bytemuck::pod_read_unaligned::<[u32; 4]>(header);
        if !(RECORD_HEADER_BYTES..=MAX_RECORD_BYTES).contains(&(size as usize)) {
            self.fatal = Some(format!(
                "has a record of {size} bytes at byte {offset}. Only what comes before was read"
            ));
            return None;
        }
        Some(size as usize)
    }

    fn record(&mut self, mut bytes: Bytes, publisher: Option<Publisher>) -> gimli::Result<()> {
        let (kind, _size, time_ns) = (bytes.read_u32()?, bytes.read_u32()?, bytes.read_u64()?);
        // Some writers use another clock without saying so.
        let time_ns = Some(time_ns)
            .filter(|time_ns| self.has_our_clock && (self.process_start_ns..=os::now_ns()).contains(time_ns));
        let range = |start: u64, size: u64| {
            start.checked_add(size).map(|end| start..end).ok_or(gimli::Error::AddressOverflow)
        };
        match kind {
            CODE_LOAD => {
                let eh_frame = self.eh_frame.take();
                let [_ids, _vma, address, size, _index] = words(&mut bytes)?;
                let name = bytes.read_null_terminated_slice()?.to_string_lossy();
                let lines = self.lines.remove(&address);
                let code =
                    names::code(&name, lines.as_deref().map(|lines| (lines, size)), &mut self.namesakes);
                let rows = eh_frame.map(|eh_frame| unwinding::rows(&eh_frame, size).into());
                self.load(range(address, size)?, Rc::new(code), rows, time_ns, publisher);
            }
            CODE_MOVE => {
                let [_ids, _vma, from, to, size] = words(&mut bytes)?;
                let code =
                    self.history.code_starting_at(from).ok_or(gimli::Error::NoEntryAtGivenOffset(from))?;
                self.load(range(to, size)?, code, self.rows.get(&from).cloned(), time_ns, publisher);
            }
            CODE_DEBUG_INFO => {
                let [address, count] = words(&mut bytes)?;
                self.lines.insert(address, line_entries(bytes, address, count)?);
            }
            CODE_UNWINDING_INFO => {
                // Writers put `.eh_frame` first, though the specification names its header first.
                let [size, header_size, _mapped_size] = words(&mut bytes)?;
                self.eh_frame = Some(bytes.split(size.saturating_sub(header_size) as usize)?.to_vec());
            }
            _ => {}
        }
        Ok(())
    }

    fn load(
        &mut self,
        range: Range<u64>,
        code: Rc<Code>,
        rows: Option<Rc<[Row]>>,
        time_ns: Option<u64>,
        publisher: Option<Publisher>,
    ) {
        let replaces = self.history.load(range.clone(), code, time_ns);
        let rows = rows.filter(|rows| !rows.is_empty());
        if let Some(publisher) = publisher.filter(|_| rows.is_some() || (replaces && self.has_published)) {
            let hides_older = replaces && self.has_published;
            self.has_no_room_for_rules |=
                !publisher.publish(range.clone(), rows.as_deref().unwrap_or_default(), hides_older);
            self.has_published = true;
        }
        match rows {
            Some(rows) => self.rows.insert(range.start, rows),
            None => self.rows.remove(&range.start),
        };
    }
}

impl Format for JitDump {
    fn finish(self, rest: &[u8]) -> (History, Option<String>) {
        let flaws = [
            self.fatal,
            (self.bad_records > 0).then(|| {
                format!("has {}. The others were read", counted(self.bad_records, "malformed record"))
            }),
            (!is_unwritten(rest)).then(|| "is cut short. What comes before the cut was read".to_owned()),
            self.has_no_room_for_rules.then(|| "has more unwinding rules than there is room for".to_owned()),
        ];
        (self.history, flaws.into_iter().flatten().next())
    }
}

/// A writer that maps its file leaves zeros after what it has written.
fn is_unwritten(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn words<const N: usize>(bytes: &mut Bytes) -> gimli::Result<[u64; N]> {
    let mut words = [0; N];
    words.iter_mut().try_for_each(|word| bytes.read_u64().map(|value| *word = value))?;
    Ok(words)
}

fn line_entries(mut bytes: Bytes, code_address: u64, count: u64) -> gimli::Result<Vec<LineEntry>> {
    const SAME_FILE: &[u8] = b"\xff";
    let mut entries = Vec::new();
    let (mut last_name, mut file): (&[u8], Rc<str>) = Default::default();
    for _ in 0..count {
        let (address, line, _column) = (bytes.read_u64()?, bytes.read_u32()?, bytes.read_u32()?);
        let name = bytes.read_null_terminated_slice()?.slice();
        if name != SAME_FILE && name != last_name {
            (last_name, file) = (name, String::from_utf8_lossy(name).into());
        }
        let offset = address.checked_sub(code_address).and_then(|offset| offset.try_into().ok());
        entries.extend(offset.map(|offset| LineEntry { offset, line, file: file.clone() }));
    }
    Ok(entries)
}

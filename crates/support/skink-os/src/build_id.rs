//! Finds the GNU build id among the notes of an ELF file.

#![warn(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

use std::ops::Range;

const NT_GNU_BUILD_ID: u32 = 3;
const OWNER: u32 = u32::from_ne_bytes(*b"GNU\0");
/// A note begins with the size of its name, the size of its content and its type.
const HEADER_BYTES: u64 = 12;
/// Bounds the search in a damaged segment.
const MAX_NOTES: usize = 32;

/// Returns the addresses of the build id in the `PT_NOTE` segment at `notes`, whose `p_align` is `alignment`.
///
/// Memory is accessed only through `read`, which returns the 32-bit word at an address, or `None` if that is unreadable.
/// This function is async-signal-safe if `read` is.
pub fn find_build_id(
    notes: Range<u64>,
    alignment: u64,
    mut read: impl FnMut(u64) -> Option<u32>,
) -> Option<Range<u64>> {
    let align = |address: u64| address.checked_next_multiple_of(alignment.clamp(4, 8));
    let mut note = notes.start;
    for _ in 0..MAX_NOTES {
        let name = note.checked_add(HEADER_BYTES).filter(|&name| name < notes.end)?;
        let (name_bytes, content_bytes, kind) = (read(note)?, read(note + 4)?, read(note + 8)?);
        let start = align(name.checked_add(name_bytes.into())?)?;
        let end = start.checked_add(content_bytes.into()).filter(|&end| end <= notes.end)?;
        if kind == NT_GNU_BUILD_ID && name_bytes == 4 && read(name)? == OWNER {
            return Some(start..end);
        }
        note = align(end)?;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(words: &[u32], alignment: u64) -> Option<Range<u64>> {
        find_build_id(0..4 * words.len() as u64, alignment, |address| {
            words.get(address as usize / 4).copied()
        })
    }

    #[test]
    fn other_notes_and_their_padding_are_skipped() {
        let (other, build_id) = ([4, 4, 1, OWNER, 0], [4, 8, NT_GNU_BUILD_ID, OWNER, 1, 2]);
        assert_eq!(find(&[&other[..], &build_id].concat(), 4), Some(36..44));
        assert_eq!(find(&[&other[..], &[0], &build_id].concat(), 8), Some(40..48));
    }

    #[test]
    fn a_truncated_or_foreign_note_is_no_build_id() {
        assert_eq!(find(&[4, 8, NT_GNU_BUILD_ID, OWNER, 1], 4), None);
        assert_eq!(find(&[4, 4, NT_GNU_BUILD_ID, u32::from_ne_bytes(*b"Go\0\0"), 1], 4), None);
        assert_eq!(find(&[u32::MAX; 8], 4), None);
    }
}

//! Parses the names in a folder. A name may have a commit's hash, numbers or a date that give its order, and a label
//! such as `linux`. One name alone is ambiguous, since a hash may have only digits, so all are parsed together.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Result, bail};

use crate::order::{are_hashes, is_hexadecimal, natural};
use crate::time::{DateOrder, Time};

/// These words count runs or revisions, and do not say what was measured.
const COUNTING_WORDS: &str = "run build rev revision commit job attempt try retry rerun retrigger rep replicate \
    seed trial iter iteration round first second third fourth fifth alpha beta rc pre dev";
const PLATFORMS: &str = "linux ubuntu debian alpine mac macos osx darwin win windows android ios freebsd arm \
    aarch amd node deno bun chrome chromium firefox safari gcc clang debug release";

/// Up to this many different labels are taken for platforms, and more for the ids of runs.
pub const MAX_FEW_LABELS: usize = 7;

/// The name of a file or subfolder that holds one revision.
#[derive(Default)]
pub struct Name {
    pub text: String,
    pub hash: Option<String>,
    /// The name's numbers and its hash.
    pub id: String,
    /// The name's other words.
    pub label: String,
    /// The part of the label that precedes every number, and so would decide an order by name.
    pub prefix: String,
    /// The text whose natural order is that of the revisions. Names that differ only in a hash have the same key.
    pub key: String,
}

pub fn parse(texts: &[&str], dates: Option<DateOrder>) -> Result<Vec<Name>> {
    let all = Vec::from_iter(texts.iter().map(|text| words(text)));
    let (hashes, dates) = (hash_indices(&all), iso_dates(texts, &all, dates)?);
    let name = |index: usize| {
        let (words, hash, date) = (&all[index], hashes[index], &dates[index]);
        let is_in_date = |at: usize| date.as_ref().is_some_and(|date| (date.start..date.end).contains(&at));
        let is_version = in_platform_versions(words, hash);
        let is_id = |at: usize| Some(at) == hash || is_in_date(at) || !is_label(words[at]) && !is_version[at];
        let joined = |keep: &dyn Fn(usize) -> bool| {
            Vec::from_iter((0..words.len()).filter(|&at| keep(at)).map(|at| words[at])).join("-")
        };
        let first_number = (0..words.len()).find(|&at| is_id(at) && (is_in_date(at) || has_digit(words[at])));
        let key = match (date, hash) {
            (Some(date), _) => {
                let end = hash.filter(|&hash| hash >= date.end).unwrap_or(words.len());
                format!("{}-{}", date.iso, joined(&|at| (date.end..end).contains(&at)))
            }
            (None, Some(hash)) => joined(&|at| {
                at < hash && has_digit(words[at]) && !is_version[at] && !names_a_platform(words[at])
            }),
            (None, None) => texts[index].to_owned(),
        };
        Name {
            text: texts[index].to_owned(),
            hash: hash.map(|at| words[at].to_owned()),
            id: joined(&is_id),
            label: joined(&|at| !is_id(at)),
            prefix: joined(&|at| !is_id(at) && first_number.is_none_or(|first| at < first)),
            key,
        }
    };
    Ok((0..texts.len()).map(name).collect())
}

fn words(text: &str) -> Vec<&str> {
    text.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

fn has_digit(word: &str) -> bool {
    word.bytes().any(|byte| byte.is_ascii_digit())
}

fn is_among(list: &str, word: &str) -> bool {
    let letters = word.trim_end_matches(|character: char| character.is_ascii_digit());
    list.split(' ').any(|known| known.eq_ignore_ascii_case(letters))
}

/// `linux`, `x64` and `node20` are labels, and `7`, `b`, `v2` and `run3` are not.
fn is_label(word: &str) -> bool {
    let letters = word.chars().take_while(|character| character.is_alphabetic()).count();
    (letters > 1 && !is_among(COUNTING_WORDS, word) && !is_hexadecimal(word))
        || ["x64", "x86"].contains(&word)
}

pub fn names_a_platform(label: &str) -> bool {
    words(label).iter().any(|word| is_among(PLATFORMS, word) || ["x64", "x86"].contains(word))
}

/// Marks the numbers that belong to a platform, as in `x86_64` and `42-ubuntu-22.04`. In `linux-22`, the number is the
/// revision, since the name has no other.
fn in_platform_versions(words: &[&str], hash: Option<usize>) -> Vec<bool> {
    let mut marks = vec![false; words.len()];
    for at in 1..words.len() {
        let Some(number) = words[at].parse::<u8>().ok().filter(|_| words[at].len() <= 2) else { continue };
        let has_revision =
            hash.is_some() || words[..at].iter().any(|word| has_digit(word) && !is_label(word));
        marks[at] = words[at - 1] == "x86" && number == 64
            || words[at - 1] != "64" && marks[at - 1]
            || has_revision && number >= 10 && names_a_platform(words[at - 1]);
    }
    marks
}

/// Returns the index of each name's hash among its words. The hash has the same position in most names, counted from
/// either end. Of several such positions, the one with the most different hashes holds the commit.
fn hash_indices(all: &[Vec<&str>]) -> Vec<Option<usize>> {
    let indices = |(offset, is_from_end): (usize, bool)| {
        Vec::from_iter(all.iter().map(|words| {
            let index = if is_from_end { words.len().checked_sub(offset + 1)? } else { offset };
            words.get(index).is_some_and(|word| is_hexadecimal(word)).then_some(index)
        }))
    };
    let merit = |indices: &[Option<usize>]| {
        let hashes = Vec::from_iter(all.iter().zip(indices).filter_map(|(words, at)| Some(words[(*at)?])));
        let is_full = hashes.iter().all(|hash| hash.len() == 40);
        (2 * hashes.len() > all.len() && are_hashes(hashes.iter().copied()))
            .then(|| (HashSet::<&&str>::from_iter(&hashes).len(), hashes.len(), is_full))
    };
    let longest = all.iter().map(Vec::len).max().unwrap_or(0);
    let positions = [false, true].into_iter().flat_map(|end| (0..longest).map(move |offset| (offset, end)));
    let candidates = positions.rev().map(indices).filter_map(|indices| Some((merit(&indices)?, indices)));
    candidates.max_by_key(|(merit, _)| *merit).map_or_else(|| vec![None; all.len()], |(_, indices)| indices)
}

/// A date whose text does not sort by time, and the range of its words in a name.
struct Date {
    start: usize,
    end: usize,
    /// The date in the form that [`Time::parse`] reads.
    written: String,
    iso: String,
}

/// Finds a date such as `31-01-2024`, `01312024`, `01-2024` or `Jan-31-2024` at a name's first number.
fn date_in(text: &str, words: &[&str]) -> Option<Date> {
    let is_number = |word: &str| word.bytes().all(|byte| byte.is_ascii_digit());
    let is_year = |word: &str| word.len() == 4 && (word.starts_with("19") || word.starts_with("20"));
    let first = words.iter().position(|word| is_number(word))?;
    let date = |start: usize, count: usize, written: String| {
        Time::parse_either_way(&written).map(|_| Date {
            start,
            end: start + count,
            written,
            iso: String::new(),
        })
    };
    let with_month_name = (first.saturating_sub(1)..=first).find_map(|start| {
        let three = words.get(start..start + 3).filter(|three| !three.iter().all(|word| is_number(word)))?;
        date(start, 3, three.join("-"))
    });
    with_month_name.or_else(|| match words[first..] {
        [one, other, year, ..]
            if one.len() <= 2 && (is_year(year) || [one, other, year].map(str::len) == [2; 3]) =>
        {
            let dotted = [one, other, year].join(".");
            date(first, 3, if text.contains(&dotted) { dotted } else { dotted.replace('.', "-") })
        }
        [all, ..] if all.len() == 8 && is_year(&all[4..]) && Time::parse_either_way(all).is_none() => {
            date(first, 1, format!("{}-{}-{}", &all[..2], &all[2..4], &all[4..]))
        }
        [month, year] if month.len() == 2 && is_year(year) => date(first, 2, format!("1.{month}.{year}")),
        _ => None,
    })
}

/// Returns each name's date, if most names have one that does not sort by time.
fn iso_dates(texts: &[&str], all: &[Vec<&str>], chosen: Option<DateOrder>) -> Result<Vec<Option<Date>>> {
    let mut dates = Vec::from_iter(texts.iter().zip(all).map(|(text, words)| date_in(text, words)));
    let found = Vec::from_iter(dates.iter().flatten().map(|date| &*date.written));
    // In `24-01-31` and `31-01-24`, the year is the end that changes less often.
    let distinct = |at: usize| HashSet::<_>::from_iter(found.iter().map(|date| date.get(at..at + 2))).len();
    let has_short_year = |date: &&str| words(date).iter().all(|word| word.len() == 2);
    let starts_with_year = chosen.is_none() && found.iter().all(has_short_year) && distinct(0) <= distinct(6);
    if 2 * found.len() <= all.len() || starts_with_year {
        return Ok(all.iter().map(|_| None).collect());
    }
    let sorted = |order| {
        let mut dates = found.clone();
        dates.sort_by(|one, other| {
            Time::parse(one, order).cmp(&Time::parse(other, order)).then_with(|| natural(one, other))
        });
        dates
    };
    let order = match chosen.map_or_else(|| DateOrder::of(found.iter().copied()), Ok) {
        Err(_) if sorted(DateOrder::DayFirst) == sorted(DateOrder::MonthFirst) => DateOrder::DayFirst,
        order => order?,
    };
    for date in dates.iter_mut().flatten() {
        let Some(time) = Time::parse(&date.written, order) else {
            bail!("{} is not a date in the order of the others, which --dates sets", date.written)
        };
        date.iso = time.to_string();
    }
    Ok(dates)
}

/// Returns the label of each path within a revision's subfolder: the path without what only counts replicates. The
/// numbers of `linux-1` and `linux-2` count, since they run from 0 or 1, and those of `node-20` and `node-22` do not.
pub fn labels_of_files(paths: &[&str]) -> Vec<String> {
    let without_hashes =
        |path: &&str| Vec::from_iter(words(path).into_iter().filter(|it| !is_hexadecimal(it))).join("-");
    let paths = Vec::from_iter(paths.iter().map(without_hashes));
    let split = |path: &String| {
        let end = path.rfind(|character: char| character.is_ascii_digit()).map_or(0, |last| last + 1);
        let before = path[..end].trim_end_matches(|character: char| character.is_ascii_digit());
        (format!("{before}{}", &path[end..]), path[before.len()..end].parse::<usize>().ok())
    };
    let parts = Vec::from_iter(paths.iter().map(split));
    let mut numbers = HashMap::<&str, BTreeSet<usize>>::new();
    for (rest, number) in &parts {
        numbers.entry(rest).or_default().extend(number);
    }
    let label = |(path, (rest, _)): (&String, &(String, _))| {
        let own = &numbers[&**rest];
        let counts = own.len() > MAX_FEW_LABELS || own.last().is_none_or(|&last| last <= own.len());
        let mut words = words(if counts { rest } else { path });
        if words.iter().any(|word| is_label(word)) {
            words.retain(|word| is_label(word) || has_digit(word));
            words.join("-")
        } else {
            String::new()
        }
    };
    paths.iter().zip(&parts).map(label).collect()
}

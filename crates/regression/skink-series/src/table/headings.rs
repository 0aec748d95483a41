//! The column headings that Skink knows. The lists hold them in lower case, with only their letters and digits, and
//! earlier entries are preferred.

pub const REVISIONS: &[&str] = &[
    "revision",
    "rev",
    "commit",
    "commitsha",
    "commithash",
    "commitid",
    "gitsha",
    "gitcommit",
    "githash",
    "sha",
    "hash",
    "changeset",
    "version",
    "tag",
    "buildid",
    "buildnumber",
    "build",
    "pushid",
    "push",
];
pub const TIMES: &[&str] = &[
    "pushtimestamp",
    "commitdate",
    "committime",
    "committedat",
    "timestamp",
    "datetime",
    "date",
    "createdat",
    "created",
    "when",
    "day",
    "ts",
    "time",
];
pub const NAMES: &[&str] = &[
    "name",
    "benchmark",
    "benchmarkname",
    "bench",
    "series",
    "suite",
    "test",
    "testname",
    "subtest",
    "case",
    "scenario",
    "workload",
    "command",
    "function",
    "method",
    "metric",
    "platform",
    "os",
    "arch",
];
pub const COUNTERS: &[&str] =
    &["index", "id", "run", "runid", "no", "row", "jobid", "replicate", "iteration"];
pub const UNITS: &[&str] = &["unit", "units"];
pub const DIRECTIONS: &[&str] = &["better", "lowerisbetter", "higherisbetter", "biggerisbetter"];
const VALUES: &[&str] = &["value", "result"];

/// Rows that differ in the text of one of these columns are results of different benchmarks.
const SETTINGS: &str = "branch gitbranch ref repository repo application app browser engine framework config \
    configuration variant mode";
/// So are rows that differ in one of these, which may also hold numbers.
const PARAMETERS: &str = "threads workers concurrency params parameters";
/// These may be a benchmark's parameter or its result.
const SIZES: &str = "size n length count batch batchsize input inputsize items elements";
/// Whole numbers in these columns describe a measurement, and are no results.
const COUNTS: &str = "iterations iters samples samplecount rounds runs repetitions replicates loops rank exitcode \
    status pid seed pr prnumber pullrequest attempt runattempt runnumber year month week cores cpus";
/// These say how precise a result is.
const BOUNDS: &str = "range error scoreerror df lowervalue uppervalue";
/// A heading that ends in one of these words holds the spread of a result.
const SPREADS: &str = "stddev stdev std sd stderr sem variance mad iqr cv margin moe rme";
/// These describe a commit, and say nothing about how its benchmarks ran.
const REMARKS: &str = "author authorname authoremail committer email user message commitmessage subject title \
    description note notes comment comments url link extra";

pub fn is_known_heading(heading: &str) -> bool {
    [REVISIONS, TIMES, NAMES, UNITS, VALUES].concat().contains(&&*plain(heading))
}

pub fn plain(heading: &str) -> String {
    heading.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

fn is_among(words: &str, heading: &str) -> bool {
    let heading = plain(heading);
    words.split(' ').any(|word| word == heading)
}

pub fn is_setting(heading: &str) -> bool {
    is_among(SETTINGS, heading)
}

pub fn is_parameter(heading: &str) -> bool {
    is_among(PARAMETERS, heading)
}

/// hyperfine's CSV has a column `parameter_NAME` for each parameter, and JMH's has `Param: NAME`.
pub fn is_declared_parameter(heading: &str) -> bool {
    heading.split(['_', ':']).next().is_some_and(|word| is_among("param parameter", word))
}

pub fn is_version(heading: &str) -> bool {
    let name = plain(heading);
    name.ends_with("version") && !name.ends_with("conversion") && !name.ends_with("inversion")
        || heading.rsplit([' ', '_', '.', '-']).next().is_some_and(|word| is_among("ver version", word))
}

/// Returns `time` for `time_unit`, which holds the unit of the columns with `time` in their headings.
pub fn subject_of_unit(heading: &str) -> Option<String> {
    let name = plain(heading);
    name.strip_suffix("unit").or(name.strip_suffix("units")).map(str::to_owned)
}

pub fn is_count(heading: &str) -> bool {
    is_among(COUNTS, heading)
}

pub fn is_size(heading: &str) -> bool {
    is_among(SIZES, heading)
}

fn without_unit(heading: &str) -> &str {
    heading.split(['(', '[']).next().unwrap_or(heading).trim()
}

pub fn is_value(heading: &str) -> bool {
    VALUES.contains(&&*plain(without_unit(heading)))
}

pub fn is_spread(heading: &str) -> bool {
    let name = without_unit(heading);
    let last_word = name.rsplit([' ', '_', '.', '-']).next().unwrap_or(name);
    is_among(BOUNDS, name) || is_among(SPREADS, name) || is_among(SPREADS, last_word)
}

/// Whether a column may differ between the rows of one benchmark, without a reason to keep the rows apart.
pub fn is_incidental(heading: &str) -> bool {
    is_among(REMARKS, heading)
        || is_count(heading)
        || is_spread(heading)
        || [REVISIONS, TIMES, COUNTERS].concat().contains(&&*plain(heading))
}

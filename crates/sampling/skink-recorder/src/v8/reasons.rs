//! V8's own words for its reasons. The heap has only their numbers, and newer versions do not export the texts.
//!
//! Each list is in the order of V8's enumeration, with the versions of Node.js that have each member.

use std::ops::RangeInclusive;

use skink_v8::Version;

type Reasons = [(RangeInclusive<u32>, &'static str)];

/// V8's text for a deopt with no recorded reason, such as a lazy one.
pub const UNKNOWN_DEOPT: &str = "(unknown)";

pub fn deopt(version: Version, number: u8) -> &'static str {
    find(DEOPT_REASONS, version, number.into()).unwrap_or(UNKNOWN_DEOPT)
}

pub fn optimization_disabled(version: Version, number: u64) -> &'static str {
    find(BAILOUT_REASONS, version, number as usize).unwrap_or("no reason")
}

fn find(reasons: &Reasons, version: Version, number: usize) -> Option<&'static str> {
    reasons.iter().filter(|(versions, _)| versions.contains(&version.node)).nth(number).map(|&(_, text)| text)
}

/// `DeoptimizeReason`.
const DEOPT_REASONS: &Reasons = &[
    (25..=26, "out of bounds"),
    (20..=25, "array buffer was detached"),
    (26..=26, "array buffer was detached or immutable"),
    (24..=26, "the array length changed"),
    (20..=26, "BigInt too big"),
    (22..=26, "const tracking let constness invalidated"),
    (24..=26, "failed to grow elements store"),
    (20..=26, "copy-on-write array's elements changed"),
    (20..=23, "failed to grow elements store"),
    (20..=23, "prepare for on stack replacement (OSR)"),
    (21..=23, "exit from OSR'd inner loop"),
    (20..=26, "%_DeoptimizeNow"),
    (24..=26, "deprecated map"),
    (20..=26, "division by zero"),
    (24..=26, "float16 is not supported as machine operation"),
    (24..=26, "length is greater than the maximum for fast elements array"),
    (20..=26, "hole"),
    (26..=26, "hole or undefined"),
    (20..=26, "instance migration failed"),
    (24..=26, "Insufficient type feedback for array literal"),
    (24..=26, "Insufficient type feedback for binary operation"),
    (20..=26, "Insufficient type feedback for call"),
    (24..=26, "Insufficient type feedback for compare operation"),
    (20..=26, "Insufficient type feedback for construct"),
    (20..=26, "Insufficient type feedback for for-in"),
    (20..=23, "Insufficient type feedback for binary operation"),
    (20..=23, "Insufficient type feedback for compare operation"),
    (20..=23, "Insufficient type feedback for generic named access"),
    (21..=26, "Insufficient type feedback for generic global access"),
    (20..=26, "Insufficient type feedback for generic keyed access"),
    (24..=26, "Insufficient type feedback for generic named access"),
    (24..=26, "Insufficient type feedback for instanceof"),
    (24..=26, "Insufficient type feedback for object literal"),
    (24..=26, "Insufficient type feedback for typeof"),
    (20..=26, "Insufficient type feedback for unary operation"),
    (21..=23, "Insufficient type feedback for array literal"),
    (21..=23, "Insufficient type feedback for object literal"),
    (21..=23, "Insufficient type feedback for instanceof"),
    (23..=23, "Insufficient type feedback for typeof"),
    (24..=26, "unexpected name in keyed access"),
    (20..=26, "lost precision"),
    (20..=26, "lost precision or NaN"),
    (20..=26, "minus zero"),
    (20..=26, "NaN"),
    (20..=26, "no cache"),
    (24..=26, "no initial element"),
    (20..=26, "not a BigInt"),
    (20..=26, "not a BigInt64"),
    (20..=26, "not a heap number"),
    (20..=26, "not a JavaScript object"),
    (20..=26, "not a JavaScript object, Null or Undefined"),
    (20..=26, "not a Number"),
    (20..=26, "not a Number or Boolean"),
    (26..=26, "not a Number or Undefined"),
    (20..=26, "not a Number or Oddball"),
    (20..=23, "not an array index"),
    (20..=26, "not a Smi"),
    (20..=26, "not a String"),
    (25..=26, "not a sequential one-byte String"),
    (22..=26, "not a String or a string wrapper"),
    (24..=26, "not a string wrapper"),
    (25..=26, "not a String or oddball"),
    (20..=26, "not a Symbol"),
    (24..=26, "not AdditiveSafeInteger"),
    (24..=26, "not an array index"),
    (23..=26, "not a detectable receiver"),
    (20..=26, "not int32"),
    (20..=26, "not unsigned int32"),
    (24..=26, "exit from OSR'd inner loop"),
    (20..=24, "out of bounds"),
    (20..=26, "overflow"),
    (24..=26, "prepare for on stack replacement (OSR)"),
    (20..=26, "Smi"),
    (20..=26, "Storing to a constant field"),
    (24..=26, "Result string larger than String::kMaxLength"),
    (20..=26, "SuspendGenerator is in a dead branch"),
    (20..=20, "IC transitioned to monomorphic"),
    (20..=20, "IC transitioned to megamorphic"),
    (24..=26, "unexpected context extension"),
    (20..=26, "(unknown)"),
    (23..=26, "First use of catch block"),
    (20..=26, "value mismatch"),
    (20..=26, "wrong call target"),
    (24..=26, "wrong call target constructor"),
    (20..=26, "wrong enum indices"),
    (20..=26, "wrong feedback cell"),
    (20..=26, "wrong instance type"),
    (20..=26, "wrong map"),
    (20..=20, "missing map"),
    (20..=23, "deprecated map"),
    (20..=20, "wrong handler"),
    (24..=26, "map changed during operation"),
    (20..=26, "wrong name"),
    (20..=26, "wrong value"),
    (20..=23, "no initial element"),
    (20..=23, "the array length changed"),
    (23..=23, "length is greater than the maximum for fast elements array"),
    (22..=23, "float16 is not supported as machine operation"),
];

/// `BailoutReason`.
const BAILOUT_REASONS: &Reasons = &[
    (20..=26, "no reason"),
    (25..=26, "Function is too big to be optimized"),
    (25..=26, "Function contains a call with too many arguments"),
    (25..=26, "Native function literal"),
    (25..=26, "Optimization is always disabled"),
    (25..=26, "Maglev optimized graph construction failed"),
    (25..=26, "Maglev code generation failed"),
    (25..=26, "Turbofan optimized graph construction failed"),
    (25..=26, "Turbofan code generation failed"),
    (20..=26, "Bailed out due to dependency change"),
    (20..=26, "Maps became deprecated during optimization"),
    (20..=24, "Code generation failed"),
    (20..=26, "Function is being debugged"),
    (20..=24, "Optimized graph construction failed"),
    (20..=24, "Function is too big to be optimized"),
    (20..=24, "Function contains a call with too many arguments"),
    (25..=26, "The native context is detached"),
    (25..=26, "Job got cancelled"),
    (20..=26, "LiveEdit"),
    (20..=24, "Native function literal"),
    (20..=24, "Optimization disabled"),
    (20..=24, "A higher tier is already available"),
    (21..=24, "The native context is detached"),
    (20..=24, "Optimization is always disabled"),
];

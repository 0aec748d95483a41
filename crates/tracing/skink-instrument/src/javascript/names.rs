//! Names functions as V8 does, so that a trace and a recording agree.

use oxc_ast::ast::{AssignmentTarget, Expression, PropertyKey};
use oxc_span::GetSpan;

pub const TOP_LEVEL: &str = "(top level)";
pub const ANONYMOUS: &str = "(anonymous)";

/// A computed key longer than this makes a poor name.
const MAX_KEY_BYTES: u32 = 40;

pub fn of_key(key: &PropertyKey, source: &str) -> Option<String> {
    match key {
        PropertyKey::PrivateIdentifier(private) => Some(format!("#{}", private.name)),
        _ => key.static_name().map(Into::into).or_else(|| {
            (key.span().size() <= MAX_KEY_BYTES).then(|| format!("[{}]", key.span().source_text(source)))
        }),
    }
}

/// `Shape.prototype.area = function () {}` is `Shape.area`.
pub fn of_target(target: &AssignmentTarget) -> Option<String> {
    let member = match target {
        AssignmentTarget::AssignmentTargetIdentifier(identifier) => return Some(identifier.name.to_string()),
        _ => target.as_member_expression()?,
    };
    let members = std::iter::successors(Some(member), |member| member.object().as_member_expression());
    let mut parts: Vec<_> =
        members.clone().map(|member| member.static_property_name().unwrap_or("<computed>")).collect();
    if let Expression::Identifier(root) = members.last()?.object() {
        parts.push(root.name.as_str());
    }
    parts.retain(|&part| part != "prototype");
    parts.reverse();
    Some(parts.join("."))
}

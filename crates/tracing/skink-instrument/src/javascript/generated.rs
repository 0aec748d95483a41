//! Recognizes what test runners add to a module. It gets no probes, since the author wrote none of it, and its calls
//! would outnumber the author's.

use oxc_ast::ast::{CallExpression, Expression, Function, ObjectPropertyKind, Statement};

/// Whether a script only evaluates to the function that a loader has wrapped a module in. That function is then the
/// module's top level. Jest before version 30 puts it in an object.
pub fn is_only_wrapper(statements: &[Statement]) -> bool {
    let [Statement::ExpressionStatement(only)] = statements else { return false };
    match only.expression.get_inner_expression() {
        Expression::ObjectExpression(object) => {
            matches!(&object.properties[..], [ObjectPropertyKind::ObjectProperty(only)] if only.value.is_function())
        }
        expression => expression.is_function(),
    }
}

/// Whether the call defines one of the getters through which Vite's module runner reads each export.
pub fn defines_vite_export(call: &CallExpression) -> bool {
    let target = call.arguments.first().and_then(|first| first.as_expression());
    call.callee.is_specific_id("__vite_ssr_exportName__")
        || (call.callee.is_specific_member_access("Object", "defineProperty")
            && target.is_some_and(|target| target.is_specific_id("__vite_ssr_exports__")))
}

/// Whether this is the function that Istanbul's coverage counters call before each statement.
pub fn is_coverage_counter(function: &Function, source: &str) -> bool {
    function.id.as_ref().is_some_and(|id| id.name.starts_with("cov_"))
        && function.span.source_text(source).contains("actualCoverage")
}

//! What one function's own code declares and uses, as far as that limits how it can be rewritten.

use oxc_ast::AstKind;
use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_syntax::scope::ScopeFlags;
use rustc_hash::FxHashSet;

#[derive(Default)]
pub struct Survey<'a> {
    /// The function's parameters, its `var`s, and the functions that its inner blocks declare.
    variables: FxHashSet<&'a str>,
    top_functions: Vec<&'a str>,
    has_duplicate_parameters: bool,
    has_eval: bool,
    /// Whether `for (await using …)` suspends the function, at points where no probe can be placed.
    pub has_hidden_awaits: bool,
    /// Whether the function suspends or catches inside a `with` statement.
    pub needs_probes_in_with: bool,
    with_depth: u32,
}

impl<'a> Survey<'a> {
    pub fn of(parameters: impl Iterator<Item = &'a str>, statements: &[Statement<'a>]) -> Self {
        let mut survey = Survey::default();
        for name in parameters {
            survey.has_duplicate_parameters |= !survey.variables.insert(name);
        }
        for statement in statements {
            match statement {
                Statement::FunctionDeclaration(function) => survey.top_functions.extend(name_of(function)),
                _ => survey.visit_statement(statement),
            }
        }
        survey
    }

    /// Returns whether the body can move into one block. There, a function's declaration is no longer a `var`, which
    /// matters only if its name has another use.
    pub fn can_be_one_block(&self) -> bool {
        let mut seen = FxHashSet::default();
        self.top_functions.iter().all(|&name| {
            seen.insert(name) && !self.variables.contains(name) && name != "arguments" && !self.has_eval
        })
    }

    /// A pattern among the parameters forbids duplicates, and stops `arguments` from aliasing them.
    pub fn allows_parameter_pattern(&self, body: &str) -> bool {
        !self.has_duplicate_parameters && !self.has_eval && !body.contains("arguments")
    }

    fn note_loop_head(&mut self, declaration: &VariableDeclaration) {
        self.has_hidden_awaits |= declaration.kind == VariableDeclarationKind::AwaitUsing;
    }
}

fn name_of<'a>(function: &Function<'a>) -> Option<&'a str> {
    function.id.as_ref().filter(|_| function.body.is_some()).map(|id| id.name.as_str())
}

pub fn parameter_names<'a>(parameters: &FormalParameters<'a>) -> Vec<&'a str> {
    let rest = parameters.rest.iter().map(|rest| &rest.rest.argument);
    let patterns = parameters.items.iter().map(|parameter| &parameter.pattern).chain(rest);
    patterns.flat_map(BindingPattern::get_binding_identifiers).map(|id| id.name.as_str()).collect()
}

impl<'a> Visit<'a> for Survey<'a> {
    fn visit_function(&mut self, function: &Function<'a>, _: ScopeFlags) {
        self.variables.extend(name_of(function).filter(|_| function.is_declaration()));
    }

    fn enter_node(&mut self, kind: AstKind<'a>) {
        let needs_probe = match kind {
            AstKind::AwaitExpression(_) | AstKind::YieldExpression(_) | AstKind::TryStatement(_) => true,
            AstKind::ForOfStatement(each) => each.r#await,
            _ => false,
        };
        self.needs_probes_in_with |= needs_probe && self.with_depth > 0;
    }

    fn visit_with_statement(&mut self, it: &WithStatement<'a>) {
        self.visit_expression(&it.object);
        self.with_depth += 1;
        self.visit_statement(&it.body);
        self.with_depth -= 1;
    }

    fn visit_arrow_function_expression(&mut self, _: &ArrowFunctionExpression<'a>) {}

    fn visit_variable_declaration(&mut self, declaration: &VariableDeclaration<'a>) {
        if declaration.kind.is_var() {
            let names = declaration.declarations.iter().flat_map(|one| one.id.get_binding_identifiers());
            self.variables.extend(names.map(|id| id.name.as_str()));
        }
        walk::walk_variable_declaration(self, declaration);
    }

    fn visit_identifier_reference(&mut self, identifier: &IdentifierReference<'a>) {
        self.has_eval |= identifier.name == "eval";
    }

    fn visit_for_statement_left(&mut self, left: &ForStatementLeft<'a>) {
        if let ForStatementLeft::VariableDeclaration(declaration) = left {
            self.note_loop_head(declaration);
        }
        walk::walk_for_statement_left(self, left);
    }

    fn visit_for_statement_init(&mut self, init: &ForStatementInit<'a>) {
        if let ForStatementInit::VariableDeclaration(declaration) = init {
            self.note_loop_head(declaration);
        }
        walk::walk_for_statement_init(self, init);
    }
}

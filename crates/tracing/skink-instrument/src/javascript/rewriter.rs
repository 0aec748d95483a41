//! Walks the syntax tree, and decides which probes to insert where.
//!
//! The insertions must not change what the program does. So a function is left without probes if none can be placed
//! safely.

use oxc_ast::ast::*;
use oxc_ast_visit::{Visit, walk};
use oxc_span::{GetSpan, Span};
use oxc_syntax::scope::ScopeFlags;

use super::edits::{Edits, OPENING};
use super::probes::{MARK, Probes, RUNTIME, counting_parameter};
use super::survey::{Survey, parameter_names};
use super::{Goal, generated, names};

/// What Node.js passes to a CommonJS module.
const MODULE_PARAMETERS: [&str; 5] = ["exports", "require", "module", "__filename", "__dirname"];

pub struct Numbered {
    pub id: u32,
    /// The offsets that engines report for the function, V8's first.
    pub anchors: [u32; 2],
    pub is_top_level: bool,
}

pub struct Rewriter<'a, 'n> {
    pub edits: Edits,
    pub functions: Vec<Numbered>,
    pub unsupported: u32,
    source: &'a str,
    number: &'n mut dyn FnMut(&str) -> Option<u32>,
    /// The name by which this file's probes reach the runtime.
    runtime: String,
    /// The probes of the function that the walk is in.
    probes: Option<Probes>,
    /// Whether that function is an async generator, which awaits what it returns and what it delegates to.
    is_async_generator: bool,
    /// The name for the function or class at this offset, if it has none of its own.
    given_name: Option<(u32, String)>,
    /// The name and offset of the class that the walk is in.
    class: (Option<String>, u32),
    /// The end of the `for await` loop whose labels the walk is among.
    wrapped_loop: u32,
    /// Whether the walk is in a `with` statement, whose object may shadow any name, including those of the probes.
    is_in_with: bool,
}

/// A function's statements, and the offsets before and after them at which probes go.
struct Body<'b, 'a> {
    statements: &'b [Statement<'a>],
    inside: Span,
}

impl<'b, 'a> Body<'b, 'a> {
    fn of(body: &'b FunctionBody<'a>) -> Self {
        let start = body.directives.last().map_or(body.span.start + 1, |directive| directive.span.end);
        Body { statements: &body.statements, inside: Span::new(start, body.span.end - 1) }
    }
}

impl<'a, 'n> Rewriter<'a, 'n> {
    pub fn run(program: &Program<'a>, goal: Goal, number: &'n mut dyn FnMut(&str) -> Option<u32>) -> Self {
        let mut rewriter = Rewriter {
            edits: Edits::default(),
            functions: Vec::new(),
            unsupported: 0,
            source: program.source_text,
            number,
            runtime: RUNTIME.to_owned(),
            probes: None,
            is_async_generator: false,
            given_name: None,
            class: (None, 0),
            wrapped_loop: 0,
            is_in_with: false,
        };
        rewriter.top_level(program, goal);
        rewriter
    }

    fn top_level(&mut self, program: &Program<'a>, goal: Goal) {
        let statements = &program.body[..];
        let first = statements.first().map(|statement| statement.span().start);
        let start = program.directives.last().map(|directive| directive.span.end).or(first);
        let end_of_file = self.source.len() as u32;
        let start_offset = start.unwrap_or(end_of_file);
        let inside = Span::new(start_offset, statements.last().map_or(start_offset, |last| last.span().end));
        if goal == Goal::HostedScript {
            if !generated::is_only_wrapper(statements) {
                let id = (self.number)(names::TOP_LEVEL);
                self.functions.extend(id.map(|id| Numbered { id, anchors: [0; 2], is_top_level: true }));
            }
            return self.visit_statements(&program.body);
        }
        let survey = Survey::of(MODULE_PARAMETERS.into_iter(), statements);
        let Some(id) = self.number(names::TOP_LEVEL, [0; 2], inside.start, &survey) else {
            return self.visit_statements(&program.body);
        };
        self.functions[0].is_top_level = true;
        if start.is_none() {
            // The file may end in a comment.
            self.edits.insert(end_of_file, "\n");
        }
        if goal == Goal::CommonJs {
            return self.wrap(Probes::plain(id, RUNTIME), &Body { statements, inside }, &survey);
        }
        // A top level's declarations cannot move into a block, so an exception leaves it without running a probe.
        let start = if goal == Goal::Module { "module" } else { "begin" };
        let (probes, prologue) = Probes::suspendable(id, RUNTIME, start);
        self.edits.insert(inside.start, prologue);
        if goal == Goal::Script {
            // gjs runs a script in a scope from which every global name is slow to reach.
            self.runtime = format!("{RUNTIME}R{id}");
            self.edits.insert(inside.start, format!("const {}={RUNTIME};", self.runtime));
        }
        let exit = probes.exit(RUNTIME);
        self.probes = Some(probes);
        self.visit_statements(&program.body);
        // A declaration leaves the script's value as it was.
        self.edits.insert(inside.end, format!(";const {RUNTIME}E{id}={exit};"));
    }

    /// Returns the function's id, or `None` if it gets no probes. `inside` is where its prologue would go.
    fn number(&mut self, name: &str, anchors: [u32; 2], inside: u32, survey: &Survey) -> Option<u32> {
        let is_unsupported = survey.has_hidden_awaits || survey.needs_probes_in_with || self.is_in_with;
        self.unsupported += u32::from(is_unsupported);
        let rest = self.source[inside as usize..].trim_start_matches([';', '\n']);
        let has_probes = rest.starts_with(OPENING) || rest.starts_with(MARK);
        if has_probes || is_unsupported {
            return None;
        }
        let id = (self.number)(name)?;
        self.functions.push(Numbered { id, anchors, is_top_level: false });
        Some(id)
    }

    fn wrap(&mut self, (probes, prologue): (Probes, String), body: &Body<'_, 'a>, survey: &Survey) {
        let exit = probes.exit(&self.runtime);
        self.edits.insert(body.inside.start, prologue);
        self.probes = Some(probes);
        if survey.can_be_one_block() {
            self.edits.insert(body.inside.start, "try{");
            body.statements.iter().for_each(|statement| self.visit_statement(statement));
            return self.edits.insert(body.inside.end, format!("}}finally{{{exit}}}"));
        }
        // The declarations stay where they are, and each run of other statements gets a block.
        let stays = |statement: &Statement| match statement {
            Statement::VariableDeclaration(declaration) => !declaration.kind.is_var(),
            _ => statement.is_declaration(),
        };
        let goes_on = format!("{RUNTIME}K");
        self.edits.insert(body.inside.start, format!("let {goes_on};"));
        // An exception from a declaration leaves the function without running a probe.
        self.edits.insert(body.inside.start, format!("typeof {0}==\"object\"&&{0}.watch();", self.runtime));
        for run in body.statements.chunk_by(|one, next| stays(one) == stays(next)) {
            let is_block = !stays(&run[0]);
            if is_block {
                // The inner block keeps SpiderMonkey from warning of code after a `return`.
                self.edits.insert(run[0].span().start, "try{{");
            }
            run.iter().for_each(|statement| self.visit_statement(statement));
            if is_block {
                let end = format!("}}{goes_on}=1}}finally{{{goes_on}?{goes_on}=0:{exit}}}");
                self.edits.insert(run[run.len() - 1].span().end, end);
            }
        }
        self.edits.insert(body.inside.end, format!(";{exit}"));
    }

    /// Walks code to which the probes of the enclosing function do not belong.
    fn apart(&mut self, is_async_generator: bool, visit: impl FnOnce(&mut Self)) {
        let outer = (self.probes.take(), std::mem::replace(&mut self.is_async_generator, is_async_generator));
        visit(self);
        (self.probes, self.is_async_generator) = outer;
    }

    fn probes_for(&self, id: u32, is_async: bool, is_generator: bool) -> (Probes, String) {
        if is_async {
            Probes::suspendable(id, &self.runtime, "beginAsync")
        } else if is_generator {
            Probes::suspendable(id, &self.runtime, "begin")
        } else {
            Probes::plain(id, &self.runtime)
        }
    }

    /// Counts the generator's call in an added parameter. Returns `false` if none can be added.
    fn count_generator(
        &mut self,
        id: u32,
        function: &Function,
        body: &FunctionBody,
        survey: &Survey,
    ) -> bool {
        let parameters = &function.params;
        let last_end = parameters.items.last().map(|last| last.span.end);
        let gap = Span::new(last_end.unwrap_or(parameters.span.start + 1), parameters.span.end - 1);
        let separator = match (gap.source_text(self.source).trim(), last_end) {
            ("", Some(_)) => ",",
            ("" | ",", _) => "",
            _ => return false,
        };
        let is_allowed = !body.has_use_strict_directive()
            && survey.allows_parameter_pattern(body.span.source_text(self.source));
        if is_allowed {
            self.edits.insert(gap.end, format!("{separator}{}", counting_parameter(id, &self.runtime)));
        }
        is_allowed
    }

    fn give_name(&mut self, value: Option<&Expression>, name: impl FnOnce(&str) -> Option<String>) {
        let value = value.map(Expression::get_inner_expression);
        if let Some(value) = value.filter(|value| value.is_anonymous_function_definition()) {
            self.given_name = name(self.source).map(|name| (value.span().start, name));
        }
    }

    fn give_binding_name(&mut self, value: Option<&Expression>, binding: &BindingPattern) {
        self.give_name(value, |_| binding.get_identifier_name().map(|name| name.to_string()));
    }

    fn take_name(&mut self, own: Option<&BindingIdentifier>, start: u32) -> Option<String> {
        let given = self.given_name.take_if(|(at, _)| *at == start).map(|(_, name)| name);
        own.map(|id| id.name.to_string()).or(given)
    }

    fn activation(&self) -> Option<String> {
        match &self.probes {
            Some(Probes::Suspendable { activation }) => Some(activation.clone()),
            _ => None,
        }
    }

    /// Passes `value` through a method of the activation.
    fn pass(&mut self, activation: &str, method: &str, value: &Expression<'a>) {
        self.edits.insert(value.span().start, format!(" {activation}.{method}(("));
        self.visit_expression(value);
        self.edits.insert(value.span().end, "))");
    }

    /// Adds probes around an `await` or a `yield`.
    fn suspension(&mut self, span: Span, method: &str, value: Option<&Expression<'a>>) {
        let Some(activation) = self.activation() else {
            return value.into_iter().for_each(|value| self.visit_expression(value));
        };
        self.edits.insert(span.start, format!("{activation}.wake("));
        match value {
            Some(value) => self.pass(&activation, method, value),
            None => self.edits.insert(span.end, format!(" {activation}.pause()")),
        }
        self.edits.insert(span.end, ")");
    }
}

fn accessor_prefix(is_getter: bool, is_setter: bool) -> &'static str {
    match (is_getter, is_setter) {
        (true, _) => "get ",
        (_, true) => "set ",
        _ => "",
    }
}

fn is_for_await(mut statement: &Statement) -> bool {
    while let Statement::LabeledStatement(labeled) = statement {
        statement = &labeled.body;
    }
    matches!(statement, Statement::ForOfStatement(each) if each.r#await)
}

impl<'a> Visit<'a> for Rewriter<'a, '_> {
    fn visit_function(&mut self, function: &Function<'a>, flags: ScopeFlags) {
        let name = self.take_name(function.id.as_ref(), function.span.start);
        let Some(whole_body) = &function.body else { return };
        if generated::is_coverage_counter(function, self.source) {
            return;
        }
        // With probes the function would not be valid asm.js, and V8 would print a warning.
        if whole_body.directives.iter().any(|directive| directive.directive == "use asm") {
            self.unsupported += 1;
            return;
        }
        let (body, start) = (Body::of(whole_body), function.params.span.start);
        let anchors = [start, if flags.is_constructor() { self.class.1 } else { function.span.start }];
        self.apart(function.r#async && function.generator, |this| {
            this.visit_formal_parameters(&function.params);
            let survey = Survey::of(parameter_names(&function.params).into_iter(), body.statements);
            let name = name.as_deref().unwrap_or(names::ANONYMOUS);
            let Some(id) = this.number(name, anchors, body.inside.start, &survey) else {
                return this.visit_function_body(whole_body);
            };
            let probes = if function.generator && this.count_generator(id, function, whole_body, &survey) {
                Probes::suspendable(id, &this.runtime, if function.r#async { "startAsync" } else { "start" })
            } else {
                this.probes_for(id, function.r#async, function.generator)
            };
            this.wrap(probes, &body, &survey);
        });
    }

    fn visit_arrow_function_expression(&mut self, arrow: &ArrowFunctionExpression<'a>) {
        let name = self.take_name(None, arrow.span.start);
        let body = match &arrow.body {
            ArrowFunctionBody::FunctionBody(body) => Body::of(body),
            expression => Body { statements: &[], inside: expression.span() },
        };
        self.apart(false, |this| {
            this.visit_formal_parameters(&arrow.params);
            let survey = Survey::of(parameter_names(&arrow.params).into_iter(), body.statements);
            let (name, anchors) =
                (name.as_deref().unwrap_or(names::ANONYMOUS), [arrow.span.start, arrow.params.span.start]);
            let Some(id) = this.number(name, anchors, body.inside.start, &survey) else {
                return this.visit_arrow_function_body(&arrow.body);
            };
            let (probes, prologue) = this.probes_for(id, arrow.r#async, false);
            let Some(expression) = arrow.body.as_expression() else {
                return this.wrap((probes, prologue), &body, &survey);
            };
            let exit = probes.exit(&this.runtime);
            this.probes = Some(probes);
            this.edits.insert(body.inside.start, format!("{{{prologue}try{{return "));
            this.visit_expression(expression);
            this.edits.insert(body.inside.end, format!("}}finally{{{exit}}}}}"));
        });
    }

    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if !generated::defines_vite_export(call) {
            walk::walk_call_expression(self, call);
        }
    }

    fn visit_with_statement(&mut self, it: &WithStatement<'a>) {
        self.visit_expression(&it.object);
        let outer = std::mem::replace(&mut self.is_in_with, true);
        self.visit_statement(&it.body);
        self.is_in_with = outer;
    }

    fn visit_static_block(&mut self, block: &StaticBlock<'a>) {
        self.apart(false, |this| walk::walk_static_block(this, block));
    }

    fn visit_await_expression(&mut self, it: &AwaitExpression<'a>) {
        self.suspension(it.span, "pause", Some(&it.argument));
    }

    fn visit_yield_expression(&mut self, it: &YieldExpression<'a>) {
        let delegation = if self.is_async_generator { "stream" } else { "iterate" };
        self.suspension(it.span, if it.delegate { delegation } else { "pause" }, it.argument.as_ref());
    }

    fn visit_return_statement(&mut self, it: &ReturnStatement<'a>) {
        match (self.activation().filter(|_| self.is_async_generator), &it.argument) {
            (Some(activation), Some(value)) => self.pass(&activation, "pause", value),
            _ => walk::walk_return_statement(self, it),
        }
    }

    fn visit_statement(&mut self, statement: &Statement<'a>) {
        let (span, activation) = (statement.span(), self.activation());
        let mut after = String::new();
        match (activation, statement) {
            // The block goes outside the loop's labels, which `continue` needs on the loop itself.
            (Some(activation), _) if is_for_await(statement) && self.wrapped_loop != span.end => {
                self.wrapped_loop = span.end;
                self.edits.insert(span.start, "try{");
                after = format!("}}finally{{{activation}.wake()}}");
            }
            // Resources are disposed of in reverse order, so these two guards run before and after the hidden `await`.
            (Some(activation), Statement::VariableDeclaration(declaration))
                if declaration.kind.is_await() =>
            {
                let guard = |method| {
                    format!(
                        "using {RUNTIME}{method}{}={{[Symbol.dispose]:()=>{activation}.{method}()}};",
                        span.start
                    )
                };
                self.edits.insert(span.start, guard("wake"));
                after = format!(";{}", guard("pause"));
            }
            _ => {}
        }
        walk::walk_statement(self, statement);
        // A statement that ended at a line break could now continue on the next line, as with `yield` and then `(`.
        if self.edits.has_just_closed(span.end) {
            self.edits.insert(span.end, ";");
        }
        if !after.is_empty() {
            self.edits.insert(span.end, after);
        }
    }

    fn visit_for_of_statement(&mut self, each: &ForOfStatement<'a>) {
        let Some(activation) = self.activation().filter(|_| each.r#await) else {
            return walk::walk_for_of_statement(self, each);
        };
        self.wrapped_loop = 0;
        self.visit_for_statement_left(&each.left);
        self.pass(&activation, "stream", &each.right);
        self.edits.insert(each.body.span().start, format!("try{{{activation}.wake();"));
        self.visit_statement(&each.body);
        self.edits.insert(each.body.span().end, format!("}}finally{{{activation}.pause()}}"));
    }

    fn visit_try_statement(&mut self, it: &TryStatement<'a>) {
        if let Some(probes) = &self.probes {
            let handler = it.handler.as_ref().map(|handler| &handler.body);
            let finalizer = it.finalizer.as_ref().filter(|_| matches!(probes, Probes::Suspendable { .. }));
            for block in handler.into_iter().chain(finalizer) {
                self.edits.insert(block.span.start + 1, probes.landing(&self.runtime));
            }
        }
        walk::walk_try_statement(self, it);
    }

    fn visit_class(&mut self, class: &Class<'a>) {
        let name = self.take_name(class.id.as_ref(), class.span.start);
        let outer = std::mem::replace(&mut self.class, (name, class.span.start));
        walk::walk_class(self, class);
        self.class = outer;
    }

    fn visit_method_definition(&mut self, method: &MethodDefinition<'a>) {
        use MethodDefinitionKind::{Constructor, Get, Set};
        let prefix = accessor_prefix(method.kind == Get, method.kind == Set);
        let name = match method.kind {
            Constructor => self.class.0.clone(),
            _ => names::of_key(&method.key, self.source).map(|key| format!("{prefix}{key}")),
        };
        self.given_name = name.map(|name| (method.value.span.start, name));
        walk::walk_method_definition(self, method);
    }

    fn visit_object_property(&mut self, property: &ObjectProperty<'a>) {
        let prefix = accessor_prefix(property.kind == PropertyKind::Get, property.kind == PropertyKind::Set);
        self.give_name(Some(&property.value), |source| {
            names::of_key(&property.key, source).map(|key| format!("{prefix}{key}"))
        });
        walk::walk_object_property(self, property);
    }

    fn visit_property_definition(&mut self, property: &PropertyDefinition<'a>) {
        self.give_name(property.value.as_ref(), |source| names::of_key(&property.key, source));
        walk::walk_property_definition(self, property);
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        self.give_binding_name(it.init.as_ref(), &it.id);
        walk::walk_variable_declarator(self, it);
    }

    fn visit_formal_parameter(&mut self, it: &FormalParameter<'a>) {
        self.give_binding_name(it.initializer.as_deref(), &it.pattern);
        walk::walk_formal_parameter(self, it);
    }

    fn visit_assignment_pattern(&mut self, it: &AssignmentPattern<'a>) {
        self.give_binding_name(Some(&it.right), &it.left);
        walk::walk_assignment_pattern(self, it);
    }

    fn visit_assignment_expression(&mut self, it: &AssignmentExpression<'a>) {
        self.give_name(Some(&it.right), |_| names::of_target(&it.left));
        walk::walk_assignment_expression(self, it);
    }

    fn visit_export_default_declaration(&mut self, it: &ExportDefaultDeclaration<'a>) {
        self.given_name = Some((it.declaration.span().start, "default".to_owned()));
        walk::walk_export_default_declaration(self, it);
    }
}

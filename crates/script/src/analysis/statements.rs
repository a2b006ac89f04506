//! Walks statements, with Lua's rules of scope.

use full_moon::ast::punctuated::Punctuated;
use full_moon::ast::{Block, Expression, FunctionBody, GenericFor, LastStmt, Parameter, Stmt, Var};
use full_moon::tokenizer::TokenReference;

use super::scope::{Kind, Walker, site_of};

impl<'a> Walker<'a> {
    fn scoped(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.locals.len();
        walk(self);
        self.locals.truncate(outer);
    }

    pub fn block(&mut self, block: &'a Block) {
        self.scoped(|walker| walker.statements(block));
    }

    fn statements(&mut self, block: &'a Block) {
        block.stmts().for_each(|statement| self.statement(statement));
        if let Some(LastStmt::Return(last)) = block.last_stmt() {
            last.returns().iter().for_each(|value| self.release(value));
        }
    }

    /// `first` is the kind of the first parameter.
    pub fn function(&mut self, body: &'a FunctionBody, first: Kind, is_method: bool) {
        self.function_depth += 1;
        self.scoped(|walker| {
            if is_method {
                walker.declare_at("self", site_of(body.end_token()), Kind::Other);
            }
            for (position, parameter) in body.parameters().iter().enumerate() {
                match parameter {
                    Parameter::Name(name) => {
                        walker.declare(name, if position == 0 { first } else { Kind::Other });
                    }
                    Parameter::Ellipsis(dots) => {
                        walker.declare_at("arg", site_of(dots), Kind::Other)
                    }
                    _ => walker.give_up(),
                }
            }
            walker.statements(body.block());
        });
        self.function_depth -= 1;
    }

    /// The kinds of a list of values, followed by `Other` for ever.
    fn values(&mut self, values: &'a Punctuated<Expression>) -> impl Iterator<Item = Kind> + use<> {
        let kinds: Vec<_> = values.iter().map(|value| self.expression(value)).collect();
        kinds.into_iter().chain(std::iter::repeat(Kind::Other))
    }

    fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::LocalAssignment(local) => {
                let kinds = self.values(local.expressions());
                local.names().iter().zip(kinds).for_each(|(name, kind)| self.declare(name, kind));
            }
            Stmt::Assignment(assignment) => {
                let kinds = self.values(assignment.expressions());
                for (target, kind) in assignment.variables().iter().zip(kinds) {
                    match target {
                        Var::Name(name) => self.assign(name, kind),
                        Var::Expression(field) => {
                            let mut path: Vec<_> = field.suffixes().collect();
                            let index = path.pop();
                            let table = self.chain(field.prefix(), &path);
                            self.escape(table);
                            index.map(|index| self.suffix(Kind::Other, index));
                            self.escape(kind);
                        }
                        _ => self.give_up(),
                    }
                }
            }
            Stmt::LocalFunction(function) => {
                self.declare(function.name(), Kind::Constant);
                self.function(function.body(), self.first_parameter(function.name()), false);
            }
            Stmt::FunctionDeclaration(function) => {
                let (path, method) = (function.name().names(), function.name().method_name());
                match path.iter().next() {
                    Some(name) if path.len() == 1 && method.is_none() => {
                        self.assign(name, Kind::Constant)
                    }
                    Some(name) => {
                        let table = self.read(name);
                        self.escape(table);
                    }
                    None => self.give_up(),
                }
                self.function(function.body(), Kind::Other, method.is_some());
            }
            Stmt::FunctionCall(call) => {
                self.chain(call.prefix(), &call.suffixes().collect::<Vec<_>>());
            }
            Stmt::Do(inner) => self.block(inner.block()),
            Stmt::If(choice) => {
                self.guarded(choice.condition(), choice.block());
                for branch in choice.else_if().into_iter().flatten() {
                    self.guarded(branch.condition(), branch.block());
                }
                choice.else_block().into_iter().for_each(|block| self.block(block));
            }
            Stmt::While(cycle) => self.guarded(cycle.condition(), cycle.block()),
            Stmt::Repeat(cycle) => self.scoped(|walker| {
                walker.statements(cycle.block());
                walker.expression(cycle.until());
            }),
            Stmt::NumericFor(cycle) => self.scoped(|walker| {
                for bound in [cycle.start(), cycle.end()].into_iter().chain(cycle.step()) {
                    walker.release(bound);
                }
                walker.declare(cycle.index_variable(), Kind::Other);
                walker.block(cycle.block());
            }),
            Stmt::GenericFor(cycle) => self.scoped(|walker| walker.generic_for(cycle)),
            _ => self.give_up(),
        }
    }

    fn first_parameter(&self, function: &TokenReference) -> Kind {
        if self.callbacks.contains(&site_of(function)) { Kind::KeyTable } else { Kind::Other }
    }

    fn guarded(&mut self, condition: &'a Expression, block: &'a Block) {
        self.expression(condition);
        self.block(block);
    }

    fn generic_for(&mut self, cycle: &'a GenericFor) {
        // Outside a function, this calls an iterator while the library loads.
        self.stateful |= self.function_depth == 0;
        let sources = cycle.expressions();
        let over_keys = sources.len() == 1
            && sources.iter().all(|source| self.is_applied_to_keys(source, Kind::Iterate));
        if !over_keys {
            sources.iter().for_each(|source| self.release(source));
        }
        for (position, name) in cycle.names().iter().enumerate() {
            self.declare(name, if over_keys && position == 1 { Kind::Key } else { Kind::Other });
        }
        self.block(cycle.block());
    }

    /// For syntax that Lua 5.1 does not have.
    pub fn give_up(&mut self) {
        (self.keys_only, self.stateful) = (false, true);
    }
}

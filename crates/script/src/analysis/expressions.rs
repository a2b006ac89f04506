//! Walks expressions, and judges each `redis.call` by what is known of its arguments.

use full_moon::ast::{
    BinOp, Call, Expression, Field, FunctionArgs, Index, Prefix, Suffix, TableConstructor, UnOp,
    Var,
};
use full_moon::tokenizer::{StringLiteralQuoteType, Symbol, TokenType};

use super::Operand;
use super::scope::{Kind, Walker, name_of};
use crate::sandbox::Purpose;

impl<'a> Walker<'a> {
    /// Walks an expression whose value is not followed any further.
    pub fn release(&mut self, expression: &'a Expression) {
        let kind = self.expression(expression);
        self.escape(kind);
    }

    pub fn expression(&mut self, expression: &'a Expression) -> Kind {
        match expression {
            Expression::Number(_) | Expression::String(_) => Kind::Constant,
            Expression::Symbol(_) if !is_list(expression) => Kind::Constant,
            Expression::Symbol(_) => Kind::Other,
            Expression::Parentheses { expression, .. } => self.expression(expression),
            Expression::Var(Var::Name(name)) => self.read(name),
            Expression::Var(Var::Expression(path)) => {
                self.chain(path.prefix(), &path.suffixes().collect::<Vec<_>>())
            }
            Expression::FunctionCall(call) => {
                self.chain(call.prefix(), &call.suffixes().collect::<Vec<_>>())
            }
            Expression::Function(function) => {
                self.function(function.body(), Kind::Other, false);
                Kind::Constant
            }
            Expression::TableConstructor(table) => {
                self.table(table, false);
                Kind::Other
            }
            Expression::UnaryOperator { unop: UnOp::Hash(_) | UnOp::Not(_), expression } => {
                self.expression(expression);
                Kind::Constant
            }
            Expression::UnaryOperator { expression, .. } => self.computed(&[expression]),
            Expression::BinaryOperator { lhs, binop: BinOp::And(_) | BinOp::Or(_), rhs } => {
                match (self.expression(lhs), self.expression(rhs)) {
                    (left, right) if left == right => left,
                    (left, right) => {
                        self.escape(left);
                        self.escape(right);
                        Kind::Other
                    }
                }
            }
            Expression::BinaryOperator { lhs, rhs, .. } => self.computed(&[lhs, rhs]),
            _ => {
                self.give_up();
                Kind::Other
            }
        }
    }

    /// The result of an operator, which may hand its operands to a metamethod.
    fn computed(&mut self, operands: &[&'a Expression]) -> Kind {
        let mut result = Kind::Constant;
        for operand in operands {
            let kind = self.expression(operand);
            self.escape(kind);
            if kind != Kind::Constant {
                result = Kind::Other;
            }
        }
        result
    }

    fn table(&mut self, table: &'a TableConstructor, registers: bool) {
        for field in table.fields() {
            match field {
                Field::NameKey { key, value, .. } if registers && name_of(key) == "callback" => {
                    self.callback(value);
                }
                Field::NameKey { value, .. } => self.release(value),
                Field::NoKey(value) => self.release(value),
                Field::ExpressionKey { key, value, .. } => {
                    self.release(key);
                    self.release(value);
                }
                _ => self.give_up(),
            }
        }
    }

    /// Walks a name or a bracketed expression, and the fields and calls after it.
    pub fn chain(&mut self, prefix: &'a Prefix, suffixes: &[&'a Suffix]) -> Kind {
        let start = match prefix {
            Prefix::Name(name) => self.read(name),
            Prefix::Expression(expression) => self.expression(expression),
            _ => {
                self.give_up();
                Kind::Other
            }
        };
        suffixes.iter().fold(start, |kind, suffix| self.suffix(kind, suffix))
    }

    pub fn suffix(&mut self, subject: Kind, suffix: &'a Suffix) -> Kind {
        match suffix {
            Suffix::Index(Index::Dot { name, .. }) if subject == Kind::Api => {
                return match name_of(name) {
                    "call" | "pcall" => Kind::Call,
                    "register_function" => Kind::Register,
                    _ => Kind::ApiField,
                };
            }
            Suffix::Index(Index::Dot { .. }) => self.escape(subject),
            Suffix::Index(Index::Brackets { expression, .. }) => {
                self.release(expression);
                if subject == Kind::KeyTable {
                    return Kind::Key;
                }
                self.escape(subject);
            }
            Suffix::Call(Call::AnonymousCall(arguments)) => self.call(subject, arguments),
            Suffix::Call(Call::MethodCall(method)) => {
                self.escape(subject);
                self.call(Kind::Other, method.args());
            }
            _ => self.give_up(),
        }
        Kind::Other
    }

    fn call(&mut self, callee: Kind, arguments: &'a FunctionArgs) {
        // A function that runs while a library loads can make closures with variables of their own.
        self.stateful |=
            self.function_depth == 0 && !matches!(callee, Kind::Register | Kind::ApiField);
        let registers = callee == Kind::Register && self.purpose == Purpose::Functions;
        match arguments {
            FunctionArgs::Parentheses { arguments, .. } if callee == Kind::Call => {
                let last = arguments.len().saturating_sub(1);
                let operands: Vec<_> = (arguments.iter().enumerate())
                    .map(|(position, argument)| self.operand(argument, position == last))
                    .collect();
                if !(self.rules)(&operands) {
                    let takes_keys = |name: &Operand<'_>| (self.rules)(&[*name, Operand::Keys]);
                    self.keys_only &= operands.first().is_some_and(takes_keys);
                    self.makes_up_keys = true;
                }
            }
            _ if callee == Kind::Call => self.keys_only = false,
            FunctionArgs::Parentheses { arguments, .. } => {
                for (position, argument) in arguments.iter().enumerate() {
                    match argument {
                        Expression::TableConstructor(table) => self.table(table, registers),
                        _ if registers && position == 1 => self.callback(argument),
                        // This only reads the table.
                        _ if callee == Kind::Unpack && position == 0 => {
                            self.expression(argument);
                        }
                        _ => self.release(argument),
                    }
                }
            }
            FunctionArgs::TableConstructor(table) => self.table(table, registers),
            FunctionArgs::String(_) => {}
            _ => self.give_up(),
        }
    }

    fn callback(&mut self, callback: &'a Expression) {
        match callback {
            Expression::Function(function) => self.function(function.body(), Kind::KeyTable, false),
            Expression::Var(Var::Name(name)) if self.register(name) => {}
            _ => self.release(callback),
        }
    }

    fn operand(&mut self, argument: &'a Expression, is_last: bool) -> Operand<'a> {
        if self.is_applied_to_keys(argument, Kind::Unpack) {
            return if is_last { Operand::Keys } else { Operand::Key };
        }
        let kind = self.expression(argument);
        self.escape(kind);
        match literal(argument) {
            Some(text) => Operand::Literal(text.as_bytes()),
            None if is_last && is_list(argument) => Operand::Rest,
            None if kind == Kind::Key => Operand::Key,
            None => Operand::Unknown,
        }
    }

    /// Whether this is `f(KEYS)`, with an `f` of this kind. If so, it needs no more walking.
    pub fn is_applied_to_keys(&mut self, expression: &'a Expression, function: Kind) -> bool {
        let Expression::FunctionCall(call) = expression else { return false };
        let (Prefix::Name(name), [Suffix::Call(Call::AnonymousCall(arguments))]) =
            (call.prefix(), &call.suffixes().collect::<Vec<_>>()[..])
        else {
            return false;
        };
        let FunctionArgs::Parentheses { arguments, .. } = &**arguments else { return false };
        let [Expression::Var(Var::Name(table))] = arguments.iter().collect::<Vec<_>>()[..] else {
            return false;
        };
        self.read(name) == function && self.read(table) == Kind::KeyTable
    }
}

/// Whether an expression gives any number of values at the end of a list.
fn is_list(expression: &Expression) -> bool {
    match expression {
        Expression::Symbol(token) => {
            matches!(token.token_type(), TokenType::Symbol { symbol: Symbol::Ellipsis })
        }
        Expression::FunctionCall(_) => true,
        _ => false,
    }
}

/// The text of a literal that reaches the command just as it is written.
fn literal(expression: &Expression) -> Option<&str> {
    let (Expression::String(token) | Expression::Number(token)) = expression else { return None };
    match token.token_type() {
        TokenType::StringLiteral { literal, quote_type, .. }
            if *quote_type != StringLiteralQuoteType::Brackets && !literal.contains('\\') =>
        {
            Some(literal)
        }
        TokenType::Number { text }
            if text.parse::<u32>().is_ok_and(|n| n.to_string() == **text) =>
        {
            Some(text)
        }
        _ => None,
    }
}

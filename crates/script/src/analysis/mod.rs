//! Shows from a program's syntax tree that it touches only the keys it is given, and that a
//! library keeps no state between calls. Whatever is not understood gets the cautious answer.

mod expressions;
mod scope;
mod statements;

use std::collections::HashSet;

use full_moon::LuaVersion;
use full_moon::ast::Ast;
use full_moon::tokenizer::{Lexer, LexerResult, Symbol, TokenType};

use crate::sandbox::Purpose;
use scope::Walker;

/// Longer sources are not analysed, so that planning never takes long.
const MAX_SOURCE_LEN: usize = 64 * 1024;
/// The parser recurses for each level of brackets and blocks, and for each operator in a chain.
const MAX_DEPTH: usize = 64;

/// What is known about one argument of a `redis.call`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand<'a> {
    /// A string or a number, as it is written.
    Literal(&'a [u8]),
    /// One of the given keys.
    Key,
    /// Any one value.
    Unknown,
    /// Any number of the given keys. Nothing follows.
    Keys,
    /// Any number of any values. Nothing follows.
    Rest,
}

/// Tells whether a command with these arguments, its name first, is sure to need nothing but the
/// shards of the given keys.
pub type KeyRules = fn(&[Operand<'_>]) -> bool;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub keys_only: bool,
    pub keyed_calls_only: bool,
    pub stateful: bool,
}

/// `code` must be something that Lua compiles.
pub(crate) fn analyse(code: &[u8], purpose: Purpose, rules: KeyRules) -> Verdict {
    let is_library = purpose == Purpose::Functions;
    let Some(ast) = parse(code) else {
        return Verdict { keys_only: false, keyed_calls_only: false, stateful: is_library };
    };
    let walk = |callbacks| {
        let mut walker = Walker::new(purpose, rules, callbacks);
        walker.block(ast.nodes());
        walker
    };
    let mut walker = walk(HashSet::new());
    // Whether a named function is only ever a callback is known only after its body is passed.
    if !walker.registered.is_empty() {
        walker = walk(&walker.registered - &walker.mentioned);
    }
    let stateful = is_library && walker.stateful;
    let keyed_calls_only = walker.keys_only && !stateful;
    Verdict { keys_only: keyed_calls_only && !walker.makes_up_keys, keyed_calls_only, stateful }
}

fn parse(code: &[u8]) -> Option<Ast> {
    let code = str::from_utf8(code).ok().filter(|code| code.len() <= MAX_SOURCE_LEN)?;
    // Lua ends a comment at a lone carriage return, and this parser might hide the code after it.
    let lone_return = code.split('\r').skip(1).any(|after| !after.starts_with('\n'));
    if lone_return || depth(code)? > MAX_DEPTH {
        return None;
    }
    full_moon::parse_fallible(code, LuaVersion::lua51()).into_result().ok()
}

/// An upper bound on the depth of the syntax tree, in brackets, blocks and operators.
fn depth(code: &str) -> Option<usize> {
    use Symbol::*;
    let LexerResult::Ok(tokens) = Lexer::new(code, LuaVersion::lua51()).collect() else {
        return None;
    };
    // The depth at which each open bracket or block started.
    let mut open = Vec::new();
    let (mut depth, mut deepest) = (0, 0);
    for token in &tokens {
        let TokenType::Symbol { symbol } = token.token_type() else { continue };
        match symbol {
            LeftParen | LeftBrace | LeftBracket | Function | Do | If | Repeat => {
                open.push(depth);
                depth += 1;
            }
            RightParen | RightBrace | RightBracket | End | Until => depth = open.pop()?,
            // No chain of operators goes on across these.
            Comma | Semicolon | Equal | Local | Return | Then | Else | ElseIf | For | While
            | In => {
                depth = open.last().map_or(0, |start| start + 1);
            }
            Dot | Colon | Nil | True | False | Ellipsis | Break => {}
            _ => depth += 1,
        }
        deepest = deepest.max(depth);
    }
    Some(deepest)
}

//! Reads a function's arguments with Lua's coercions and error texts, and registers functions.

use super::{Error, Index, Lua, Native, Result, Value, truncate};

impl<'a> Lua<'a> {
    pub fn wrong_type(&self, index: Index, expected: &str) -> Error {
        let given = self.argument(index).type_name();
        Error::argument(index, format!("{expected} expected, got {given}"))
    }

    pub fn argument_number(&self, index: Index) -> Option<f64> {
        match self.argument(index) {
            Value::Number(number) => Some(number),
            Value::String(_) => self.number(index),
            _ => None,
        }
    }

    pub fn expect_number(&self, index: Index) -> Result<f64> {
        self.argument_number(index).ok_or_else(|| self.wrong_type(index, "number"))
    }

    pub fn expect_integer(&self, index: Index) -> Result<i64> {
        self.expect_number(index).map(truncate)
    }

    pub fn optional_integer(&self, index: Index) -> Result<Option<i64>> {
        (!self.argument(index).is_nil()).then(|| self.expect_integer(index)).transpose()
    }

    pub fn expect_table(&self, index: Index) -> Result<()> {
        if self.argument(index) == Value::Table {
            Ok(())
        } else {
            Err(self.wrong_type(index, "table"))
        }
    }

    pub fn expect_text(&self, index: Index) -> Result<&'a [u8]> {
        self.argument_text(index).ok_or_else(|| self.wrong_type(index, "string"))
    }

    /// Pushes a string that was built outside Lua, as a function's one result.
    pub fn return_string(&mut self, text: &[u8]) -> Result<usize> {
        self.check_memory(text.len())?;
        self.push_string(text);
        Ok(1)
    }

    pub fn return_number(&mut self, number: impl Into<f64>) -> Result<usize> {
        self.push_number(number);
        Ok(1)
    }

    pub fn return_boolean(&mut self, value: bool) -> Result<usize> {
        self.push_boolean(value);
        Ok(1)
    }

    pub fn count_entries(&mut self, table: Index) -> Result<usize> {
        let mut count = 0;
        self.for_each(table, |_| {
            count += 1;
            Ok(true)
        })?;
        Ok(count)
    }

    /// Replaces the top value with `{name = value}`.
    pub fn wrap_in(&mut self, name: &str) {
        self.push_table(0, 1);
        self.push_copy(-2);
        self.set_field(-2, name);
        self.pop_second();
    }

    /// Adds functions to the table on top.
    pub fn define(&mut self, functions: &[(&str, Native)]) {
        for &(name, function) in functions {
            self.push_native(function);
            self.set_field(-2, name);
        }
    }

    /// Adds strings to the table on top.
    pub fn define_strings(&mut self, strings: &[(&str, &str)]) {
        for &(name, text) in strings {
            self.push_string(text);
            self.set_field(-2, name);
        }
    }

    /// Adds numbers to the table on top.
    pub fn define_numbers(&mut self, numbers: &[(&str, u32)]) {
        for &(name, number) in numbers {
            self.push_number(number);
            self.set_field(-2, name);
        }
    }
}

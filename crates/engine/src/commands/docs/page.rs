//! The manual's page of commands.

use std::collections::BTreeMap;

use crate::registry::REGISTRY;

const HEAD: &str = "# Commands

<!-- Generated from the declarations by `cargo run -p slotwise-engine --example commands`. -->

These are all the commands, under Redis's groups. Each behaves as in Redis 8.8, apart from the
[differences](differences.md). `[a]` is optional, `<a | b>` is a choice, and `...` repeats. A command that has
subcommands also has `HELP`, which lists them.
";

/// The text of `docs/commands.md`.
pub fn command_page() -> String {
    let mut groups = BTreeMap::<_, String>::new();
    let shown = REGISTRY.with_subcommands().filter(|entry| !entry.name.ends_with("|help"));
    for entry in shown.filter(|entry| entry.handler.is_some()) {
        let usage = format!("{} {}", entry.name.replace('|', " ").to_uppercase(), entry.syntax);
        let cells = [usage.trim_end(), entry.summary].map(|cell| cell.replace('|', "\\|"));
        *groups.entry(entry.group.name).or_default() +=
            &format!("| `{}` | {} |\n", cells[0], cells[1]);
    }
    let section =
        |(group, rows)| format!("\n## {group}\n\n| Command | Meaning |\n|---|---|\n{rows}");
    HEAD.to_owned() + &groups.into_iter().map(section).collect::<String>()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_page_of_commands_is_current() {
        let is_current = super::command_page() == include_str!("../../../../../docs/commands.md");
        assert!(is_current, "run `cargo run -p slotwise-engine --example commands`");
    }
}

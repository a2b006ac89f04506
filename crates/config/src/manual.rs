//! The three texts made from the declarations: `--help`, the annotated file and the manual's page.

use crate::line::quote_words;
use crate::table::{IGNORED_DIRECTIVES, REFUSED_DIRECTIVES};
use crate::{Class, Mutability, SECTIONS, Setting, Settings};

const WIDTH: usize = 100;

/// The sections that have settings that work, each with those settings.
fn working() -> impl Iterator<Item = (&'static str, Vec<&'static Setting>)> {
    let works = |row: &&Setting| row.class == Class::Works;
    SECTIONS
        .iter()
        .map(move |it| (it.title, it.settings.iter().filter(works).collect::<Vec<_>>()))
        .filter(|(_, rows)| !rows.is_empty())
}

fn default(row: &Setting) -> String {
    quote_words(&(row.read)(&Settings::default()).words)
}

fn wrap(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH).initial_indent(indent).subsequent_indent(indent);
    textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation))
}

pub(crate) fn help() -> String {
    let mut text = String::from(include_str!("manual/help.txt"));
    for (title, rows) in working() {
        text += &format!("\n{title}:\n");
        for row in rows {
            text += &format!("  --{} {}\n{}\n", row.name, default(row), wrap(row.about, "      "));
        }
    }
    text
}

/// The text of `config/slotwise.conf`.
pub fn annotated_file() -> String {
    let mut text = String::from(include_str!("manual/head.conf"));
    for (title, rows) in working() {
        text += &format!("\n{:#<WIDTH$}\n", format!("### {title} "));
        for row in rows {
            let about = wrap(&format!("{}\nValues: {}", row.about, row.values()), "# ");
            text += &format!("\n{about}\n{} {}\n", row.name, default(row));
        }
    }
    text
}

/// The text of `docs/settings.md`.
pub fn page() -> String {
    let mut text = String::from(include_str!("manual/head.md"));
    for (title, rows) in working() {
        text += &format!("\n## {title}\n\n");
        text += "| Setting | Default | Values | CONFIG SET | Meaning |\n|---|---|---|---|---|\n";
        for row in rows {
            let live = if row.mutability == Mutability::Live { "yes" } else { "no" };
            let (values, about) = (prose(&row.values()), prose(row.about));
            let (names, default) = (code(row.names()), default(row));
            text += &format!("| {names} | `{default}` | {values} | {live} | {about} |\n");
        }
    }
    text + &refused() + &without_effect()
}

fn refused() -> String {
    let mut text = String::from(
        "\n## Refused\n\nTo ignore these would put data or access at risk, so any other value is an \
         error.\n\n| Setting | Accepted value | Why |\n|---|---|---|\n",
    );
    for row in Setting::all() {
        if let Class::Refused(reason) = row.class {
            text += &format!("| {} | `{}` | {reason} |\n", code(row.names()), default(row));
        }
    }
    for (name, reason) in REFUSED_DIRECTIVES {
        text += &format!("| `{name}` | none | {reason} |\n");
    }
    text
}

fn without_effect() -> String {
    let mut text = String::from(
        "\n## No effect\n\nThese are checked, named in the log and reported by CONFIG GET.\n\n\
         | Setting | Meaning in Redis | Why it has no effect |\n|---|---|---|\n",
    );
    for row in Setting::all() {
        if let Class::NoEffect(reason) = row.class {
            text += &format!("| {} | {} | {reason} |\n", code(row.names()), prose(row.about));
        }
    }
    let ignored = code(IGNORED_DIRECTIVES.into_iter());
    text + &format!("\n{}\n", wrap(&format!("A file may also hold {ignored}."), ""))
}

fn code(names: impl Iterator<Item = &'static str>) -> String {
    names.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}

fn prose(text: &str) -> String {
    text.replace('*', "\\*").replace('$', "\\$")
}

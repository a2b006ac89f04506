//! Writes the manual's page of commands, from their declarations.

use std::path::Path;
use std::{fs, io};

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    fs::write(root.join("docs/commands.md"), slotwise_engine::command_page())
}

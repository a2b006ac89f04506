//! Writes the files that are generated from the declarations.

use std::path::Path;
use std::{fs, io};

use slotwise_config::manual;

fn main() -> io::Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    fs::write(root.join("config/slotwise.conf"), manual::annotated_file())?;
    fs::write(root.join("docs/settings.md"), manual::page())
}

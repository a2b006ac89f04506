//! Writes each target's seeds into a directory of its name, under the one that is given.

use std::path::Path;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let corpus = env::args_os().nth(1).ok_or(io::Error::other("name the corpus's directory"))?;
    for target in slotwise_fuzz::TARGETS {
        let directory = Path::new(&corpus).join(target.name);
        fs::create_dir_all(&directory)?;
        for (index, seed) in (target.seeds)().iter().enumerate() {
            fs::write(directory.join(format!("seed-{index}")), seed)?;
        }
    }
    Ok(())
}

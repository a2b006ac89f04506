//! The one-line replies that come before a snapshot or a stream.

use super::Fault;

const MAX_LINE_LEN: usize = 4096;

/// The start of a line whose end has yet to come.
#[derive(Default)]
pub(super) struct Line(Vec<u8>);

impl Line {
    /// The next line that is not blank. A primary sends blank ones while it prepares a snapshot.
    pub fn read(&mut self, input: &mut &[u8]) -> Result<Option<Vec<u8>>, Fault> {
        while let Some(&byte) = input.split_off_first() {
            match byte {
                b'\n' if self.0.trim_ascii().is_empty() => self.0.clear(),
                b'\n' => {
                    self.0.pop_if(|last| *last == b'\r');
                    return Ok(Some(std::mem::take(&mut self.0)));
                }
                _ if self.0.len() == MAX_LINE_LEN => {
                    return Err(Fault::unexpected(&self.0, "a reply"));
                }
                _ => self.0.push(byte),
            }
        }
        Ok(None)
    }
}

//! A blocking RESP2 client, for set-up and for work whose replies matter. Nothing here is timed.

use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

/// A server that sends nothing for this long has hung.
pub const SILENCE_LIMIT: Duration = Duration::from_secs(20);

pub struct Client {
    socket: BufReader<TcpStream>,
    queued: Vec<u8>,
}

impl Client {
    pub fn connect(address: SocketAddr) -> Result<Self> {
        let socket = TcpStream::connect(address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(SILENCE_LIMIT))?;
        Ok(Self { socket: BufReader::new(socket), queued: Vec::new() })
    }

    /// Adds a command to those that the next [`Client::reply`] sends.
    pub fn queue(&mut self, command: &[&str]) -> Result<()> {
        write!(self.queued, "*{}\r\n", command.len())?;
        for word in command {
            write!(self.queued, "${}\r\n{word}\r\n", word.len())?;
        }
        Ok(())
    }

    /// The text of the next reply, which must be a scalar, or `None` for nil.
    pub fn reply(&mut self) -> Result<Option<String>> {
        self.socket.get_mut().write_all(&std::mem::take(&mut self.queued))?;
        let mut line = String::new();
        self.socket.read_line(&mut line)?;
        match line.trim_end().split_at_checked(1) {
            Some(("+" | ":", text)) => Ok(Some(text.to_owned())),
            Some(("$", "-1")) => Ok(None),
            Some(("$", len)) => {
                let mut body = vec![0; len.parse::<usize>()? + 2];
                std::io::Read::read_exact(&mut self.socket, &mut body)?;
                body.truncate(body.len() - 2);
                Ok(Some(String::from_utf8(body)?))
            }
            Some(_) => bail!("the server replied {}", line.trim_end()),
            None => bail!("the server closed the connection"),
        }
    }

    pub fn call(&mut self, command: &[&str]) -> Result<String> {
        self.queue(command)?;
        Ok(self.reply()?.unwrap_or_default())
    }

    /// A number from a section of INFO.
    pub fn info(&mut self, section: &str, field: &str) -> Result<f64> {
        let text = self.call(&["INFO", section])?;
        let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        Ok(value.with_context(|| format!("INFO has no {field}"))?.parse()?)
    }

    /// Fails unless the server has evicted a key, as it must have if it is at its memory limit.
    pub fn expect_evictions(&mut self) -> Result<()> {
        ensure!(
            self.info("stats", "evicted_keys")? > 0.0,
            "the server never reached its memory limit"
        );
        Ok(())
    }
}

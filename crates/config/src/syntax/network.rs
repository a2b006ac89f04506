//! Where the server runs and listens: addresses and CPUs.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::{Parsed, Shown, Syntax, single};

const MAX_BIND_ADDRESSES: usize = 16;

/// The size of the kernel's `cpu_set_t`.
const MAX_CPUS: usize = 1024;

/// One word of `bind`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BindAddress {
    /// As written, less the `-`: an IP address, a host name, `*` or `::*`.
    pub host: String,
    /// Written with a leading `-`: the server starts even if this machine lacks the address.
    pub optional: bool,
}

impl BindAddress {
    /// The address, or `None` if `host` is a name to resolve.
    pub fn ip(&self) -> Option<IpAddr> {
        match self.host.as_str() {
            "*" => Some(Ipv4Addr::UNSPECIFIED.into()),
            "::*" => Some(Ipv6Addr::UNSPECIFIED.into()),
            host => host.parse().ok(),
        }
    }

    fn parse(word: &[u8]) -> Parsed<Self> {
        let word = String::from_utf8_lossy(word);
        let host = word.strip_prefix('-').unwrap_or(&word);
        if host.is_empty() || !host.chars().all(|c| c.is_alphanumeric() || "*:.-_%".contains(c)) {
            return Err(format!("{word:?} is not an address or a host name"));
        }
        Ok(Self { host: host.into(), optional: word.starts_with('-') })
    }
}

pub struct Addresses;

impl Syntax for Addresses {
    type Value = Vec<BindAddress>;
    const TAKES_LIST: bool = true;

    fn parse(&self, words: &[&[u8]]) -> Parsed<Self::Value> {
        if words.len() > MAX_BIND_ADDRESSES {
            return Err("Too many bind addresses specified.".into());
        }
        words.iter().map(|word| BindAddress::parse(word)).collect()
    }

    fn show(&self, value: &Self::Value) -> Shown {
        let sign = |address: &BindAddress| if address.optional { "-" } else { "" };
        Shown::list(value.iter().map(|address| format!("{}{}", sign(address), address.host)))
    }

    fn describe(&self) -> String {
        format!("up to {MAX_BIND_ADDRESSES} addresses")
    }
}

/// CPU numbers, written as for `taskset -c`: `0,2,8-15:2`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CpuList {
    text: String,
    cpus: Vec<usize>,
}

impl CpuList {
    /// Ascending and distinct; empty if the setting is.
    pub fn cpus(&self) -> &[usize] {
        &self.cpus
    }

    fn parse(text: &str) -> Option<Self> {
        let mut cpus = std::collections::BTreeSet::new();
        for part in text.split_terminator(',') {
            let (range, step) = part.split_once(':').unwrap_or((part, "1"));
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let number = |text: &str| text.parse().ok().filter(|&n: &usize| n < MAX_CPUS);
            let (first, last, step) = (number(first)?, number(last)?, number(step)?);
            if first > last || step == 0 {
                return None;
            }
            cpus.extend((first..=last).step_by(step));
        }
        Some(Self { text: text.into(), cpus: cpus.into_iter().collect() })
    }
}

pub struct Cpus;

impl Syntax for Cpus {
    type Value = CpuList;

    fn parse(&self, words: &[&[u8]]) -> Parsed<CpuList> {
        let list = str::from_utf8(single(words)?).ok().and_then(CpuList::parse);
        list.ok_or_else(|| format!("argument must be {}", self.describe()))
    }

    fn show(&self, value: &CpuList) -> Shown {
        Shown::word(value.text.as_str())
    }

    fn describe(&self) -> String {
        format!("CPU numbers below {MAX_CPUS}, such as 0,2,8-15:2")
    }
}

//! The memory limit of the process's control group, under either version of cgroups.

use std::fs;
use std::path::Path;

/// The lowest limit on the process's group and those above it, if there is any.
pub(crate) fn memory_limit() -> Option<usize> {
    lowest_limit(&fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
}

/// Each line of `memberships` is `id:controllers:path`. In a container the path may be the
/// host's, and then only its root exists under `mount`.
fn lowest_limit(memberships: &str, mount: &Path) -> Option<usize> {
    let limit_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let file = match controllers {
            "" => "memory.max",
            _ if controllers.split(',').any(|name| name == "memory") => "memory.limit_in_bytes",
            _ => return None,
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        let files = groups.map(|group| mount.join(controllers).join(group).join(file));
        files.filter_map(|file| fs::read_to_string(file).ok()?.trim().parse::<usize>().ok()).min()
    };
    memberships.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_the_process_counts() {
        let mount = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("free/memory.max", "max\n"),
            ("pod/memory.max", "2000\n"),
            ("pod/app/memory.max", "max\n"),
            ("pod/small/memory.max", "1000\n"),
            ("memory/memory.limit_in_bytes", "3000\n"),
        ] {
            let file = mount.path().join(file);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, limit).unwrap();
        }
        let lines = ["0::/free", "0::/pod/app", "0::/pod/small", "5:cpu:/pod\n4:memory:/host/id"];
        let limits = lines.map(|lines| lowest_limit(lines, mount.path()));
        assert_eq!(limits, [None, Some(2000), Some(1000), Some(3000)]);
    }
}

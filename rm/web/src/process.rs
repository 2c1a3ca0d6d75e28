//! This process and its machine, from `/proc`. What cannot be read is 0.

use std::fs;

/// `/proc` counts processor time in these, whatever the kernel's own tick.
const TICKS_PER_SECOND: f64 = 100.0;

/// What the process holds, and has used.
pub(crate) struct Process {
    pub resident_bytes: u64,
    /// The part of that which no file backs: the heap and the stacks.
    pub anonymous_bytes: u64,
    pub swapped_bytes: u64,
    pub virtual_bytes: u64,
    pub threads: u64,
    pub running_threads: u64,
    pub cpu_seconds: f64,
    pub open_files: u64,
    pub most_files: u64,
    /// Seconds since 1970.
    pub started_s: f64,
}

/// What the machine has.
pub(crate) struct Machine {
    pub memory_bytes: u64,
    pub free_bytes: u64,
    /// Those that this process may use.
    pub processors: usize,
    pub load_average: f64,
    /// Of all processors together, since it started.
    pub busy_seconds: f64,
    pub all_seconds: f64,
}

impl Process {
    /// It blocks.
    pub fn read() -> Self {
        let (status, stat) = (text("/proc/self/status"), text("/proc/self/stat"));
        let bytes = |name| 1024 * number_after(&status, name);
        // Counted as in proc(5), where the state is the third.
        let seconds = |field: usize| {
            let ticks = after_name(&stat).split(' ').nth(field - 3).and_then(|it| it.parse().ok());
            ticks.unwrap_or(0.0) / TICKS_PER_SECOND
        };
        let tasks = fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
        let states = tasks.map(|task| text(task.path().join("stat")));
        Self {
            resident_bytes: bytes("VmRSS:"),
            anonymous_bytes: bytes("RssAnon:"),
            swapped_bytes: bytes("VmSwap:"),
            virtual_bytes: bytes("VmSize:"),
            threads: number_after(&status, "Threads:"),
            running_threads: states.filter(|it| after_name(it).starts_with('R')).count() as u64,
            cpu_seconds: seconds(14) + seconds(15),
            open_files: fs::read_dir("/proc/self/fd").map_or(0, |files| files.count() as u64),
            most_files: number_after(&text("/proc/self/limits"), "Max open files"),
            started_s: number_after(&text("/proc/stat"), "btime") as f64 + seconds(22),
        }
    }
}

impl Machine {
    /// It blocks.
    pub fn read() -> Self {
        let (memory, stat, load) =
            (text("/proc/meminfo"), text("/proc/stat"), text("/proc/loadavg"));
        // User, nice, system, idle, waiting for input, two kinds of interrupt, and stolen.
        let times = stat.split_whitespace().skip(1).take(8).filter_map(|it| it.parse().ok());
        let seconds: Vec<f64> = times.map(|ticks: f64| ticks / TICKS_PER_SECOND).collect();
        let all_seconds = seconds.iter().sum();
        Self {
            memory_bytes: 1024 * number_after(&memory, "MemTotal:"),
            free_bytes: 1024 * number_after(&memory, "MemFree:"),
            processors: std::thread::available_parallelism().map_or(0, usize::from),
            load_average: load.split(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0.0),
            busy_seconds: all_seconds - seconds.iter().skip(3).take(2).sum::<f64>(),
            all_seconds,
        }
    }
}

fn text(path: impl AsRef<std::path::Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

/// The first number on the line that starts with `name`.
fn number_after(text: &str, name: &str) -> u64 {
    let rest = text.lines().find_map(|line| line.strip_prefix(name));
    rest.and_then(|rest| rest.split_whitespace().next()?.parse().ok()).unwrap_or(0)
}

/// A `stat` file after the program's name, which may hold anything.
fn after_name(stat: &str) -> &str {
    stat.rsplit_once(") ").map_or("", |(_, rest)| rest)
}

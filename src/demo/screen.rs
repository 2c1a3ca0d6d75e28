//! What the demo prints.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write, stdout};
use std::path::Path;
use std::time::Instant;

use hadoop_proto::yarn::{ContainerStatusProto, FinalApplicationStatusProto};

/// How much of each of a container's two logs is shown.
const MAX_OUTPUT_BYTES: u64 = 64 << 10;

/// Writes to standard output, and keeps the score.
pub struct Screen {
    start: Instant,
    containers: i32,
    ended: i32,
    failed: i32,
}

impl Screen {
    pub fn new(containers: i32) -> Self {
        Self { start: Instant::now(), containers, ended: 0, failed: 0 }
    }

    pub fn ended(&self) -> i32 {
        self.ended
    }

    pub fn failed(&self) -> i32 {
        self.failed
    }

    pub fn step(&self, label: &str, text: impl Display) -> io::Result<()> {
        writeln!(stdout(), "{label:<16} {text}")
    }

    /// Shows a container that has ended on node number `node`, with its output.
    pub fn container(
        &mut self,
        node: usize,
        status: &ContainerStatusProto,
        log_dir: &Path,
    ) -> io::Result<()> {
        self.ended += 1;
        self.failed += i32::from(status.exit_status() != 0);
        let mut lines = [read(&log_dir.join("stdout")), read(&log_dir.join("stderr"))].concat();
        match status.exit_status() {
            0 if lines.is_empty() => lines.push("(no output)".to_owned()),
            0 => {}
            // YARN's own statuses are negative, and then only the diagnostics tell.
            ..0 => lines.push(format!("FAILED: {}", status.diagnostics())),
            code => lines.push(format!("FAILED with exit status {code}")),
        }
        let mut label = format!("[{}/{}] node {node}", self.ended, self.containers);
        for line in lines {
            self.step(&std::mem::take(&mut label), line)?;
        }
        Ok(())
    }

    pub fn result(&self, status: FinalApplicationStatusProto) -> io::Result<()> {
        writeln!(stdout())?;
        let (good, all) = (self.ended - self.failed, self.containers);
        let seconds = self.start.elapsed().as_secs_f32();
        self.step(
            status.as_str_name().trim_start_matches("APP_"),
            format_args!("{good} of {all} containers succeeded, {seconds:.2} s after the start"),
        )
    }
}

/// The lines of a log. A container that never ran has none.
fn read(path: &Path) -> Vec<String> {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
    let text = String::from_utf8_lossy(&bytes);
    let mut lines: Vec<_> = text.lines().map(str::to_owned).collect();
    let size = path.metadata().map_or(0, |metadata| metadata.len());
    if size > MAX_OUTPUT_BYTES {
        lines.push(format!("({} more bytes)", size - MAX_OUTPUT_BYTES));
    }
    lines
}

//! A log file that can be rotated from outside.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How often a writer asks whether the file has been moved or removed.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);

pub struct LogFile {
    path: PathBuf,
    /// With the time of the last look.
    open: Mutex<(File, Instant)>,
}

impl LogFile {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), open: Mutex::new((append_to(path)?, Instant::now())) })
    }
}

impl Write for &LogFile {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let (file, looked) = &mut *self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if looked.elapsed() >= LOOK_INTERVAL {
            *looked = Instant::now();
            let [held, named] =
                [file.metadata(), self.path.metadata()].map(|it| Some(it.ok()?.ino()));
            // If no new file can be made, the lines are better in the old one than lost.
            if held != named
                && let Ok(new) = append_to(&self.path)
            {
                *file = new;
            }
        }
        file.write_all(line).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn append_to(path: &Path) -> io::Result<File> {
    File::options().create(true).append(true).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_was_moved_away_is_made_again() {
        let dir = tempfile::tempdir().unwrap();
        let [path, moved] = ["audit.log", "audit.log.1"].map(|name| dir.path().join(name));
        let log = LogFile::open(&path).unwrap();
        (&log).write_all(b"old").unwrap();
        std::fs::rename(&path, &moved).unwrap();
        log.open.lock().unwrap().1 -= LOOK_INTERVAL;
        (&log).write_all(b"new").unwrap();
        assert_eq!([moved, path].map(|it| std::fs::read_to_string(it).unwrap()), ["old", "new"]);
    }
}

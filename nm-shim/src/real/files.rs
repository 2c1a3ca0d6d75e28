//! A node's directories, and the files that it puts there for containers.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use hadoop_proto::yarn::{
    ApplicationIdProto, ContainerIdProto, LocalResourceProto, LocalResourceTypeProto,
};

use crate::Error;

const PRIVATE_DIR: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;
/// YARN makes every resource executable.
const RESOURCE_FILE: u32 = 0o500;

pub(super) struct WorkDir {
    /// This run's alone, so that nodes can share a work directory.
    local: PathBuf,
    logs: PathBuf,
}

/// Where one container lives.
#[derive(Clone)]
pub(super) struct Dirs {
    /// Shared by the containers of its application.
    pub application: PathBuf,
    pub work: PathBuf,
    pub logs: PathBuf,
}

impl WorkDir {
    pub fn create(root: &Path) -> Result<Self, Error> {
        let create = || {
            create_dir(root)?;
            let root = root.canonicalize()?;
            let mut local = tempfile::Builder::new();
            let local = local.prefix("local-").tempdir_in(&root)?.keep();
            let logs = root.join("logs");
            Ok(Self { local, logs })
        };
        create().map_err(Error::io(format!("work in {}", root.display())))
    }

    pub fn of_application(&self, id: ApplicationIdProto) -> PathBuf {
        self.local.join(id.to_string())
    }

    pub fn of_container(&self, id: &ContainerIdProto) -> Dirs {
        let attempt = id.app_attempt_id.unwrap_or_default();
        let owner = attempt.application_id.unwrap_or_default();
        let application = self.of_application(owner);
        Dirs {
            work: application.join(id.to_string()),
            logs: self.logs.join(owner.to_string()).join(id.to_string()),
            application,
        }
    }

    pub async fn remove_local(&self) {
        remove(self.local.clone()).await;
    }
}

/// Removes a directory with all in it. A failure is only logged.
pub(super) async fn remove(dir: PathBuf) {
    let removal = move || {
        let outcome = fs::remove_dir_all(&dir).or_else(|_| {
            unlock(&dir);
            fs::remove_dir_all(&dir)
        });
        if let Err(error) = outcome
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!("cannot remove {}: {error}", dir.display());
        }
    };
    let _ = tokio::task::spawn_blocking(removal).await;
}

/// Gives back the right to change directories that a container made read-only. Follows no link.
fn unlock(root: &Path) {
    let mut waiting = vec![root.to_owned()];
    while let Some(path) = waiting.pop() {
        if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            let _ = fs::set_permissions(&path, fs::Permissions::from_mode(PRIVATE_DIR));
            let entries = fs::read_dir(&path).into_iter().flatten().flatten();
            waiting.extend(entries.map(|entry| entry.path()));
        }
    }
}

pub(super) fn create_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(PRIVATE_DIR).create(path)
}

/// Writes a new file that only this user can read.
pub(super) fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    create_new(path, PRIVATE_FILE)?.write_all(content)
}

/// Opens a log for appending, and for reading its end.
pub(super) fn open_log(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.read(true).append(true).create(true).open(path)
}

/// Copies a resource to `name` in `work_dir`. No link is ever made, so no name leads through one.
pub(super) fn localise(
    work_dir: &Path,
    name: &str,
    resource: &LocalResourceProto,
) -> io::Result<()> {
    let refuse = |why: &str| Err(io::Error::other(why));
    let parts = || Path::new(name).components().filter(|part| *part != Component::CurDir);
    if parts().next().is_none() || !parts().all(|part| matches!(part, Component::Normal(_))) {
        return refuse("its name must be a path inside the container's directory");
    }
    let url = resource.resource.clone().unwrap_or_default();
    if !matches!((url.scheme(), url.host()), ("file" | "", "" | "localhost")) {
        let origin = format!("{}://{}", url.scheme(), url.host());
        return refuse(&format!("it is on {origin:?}, and this node reads only local files"));
    }
    if resource.r#type.is_some() && resource.r#type() != LocalResourceTypeProto::File {
        return refuse("it is an archive, and this node unpacks none");
    }
    let source = Path::new(url.file());
    let naming_source = |error| io::Error::other(format!("{source:?}: {error}"));
    if !source.is_absolute() || !source.metadata().map_err(naming_source)?.is_file() {
        return refuse(&format!("{source:?} is not the absolute path of a plain file"));
    }
    let target = work_dir.join(name);
    target.parent().map_or(Ok(()), create_dir)?;
    let mut source = File::open(source).map_err(naming_source)?;
    io::copy(&mut source, &mut create_new(&target, RESOURCE_FILE)?).map(drop)
}

fn create_new(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true).mode(mode).open(path)
}

#[cfg(test)]
mod tests {
    use hadoop_proto::yarn::UrlProto;

    use super::*;

    fn resource(scheme: &str, path: &Path) -> LocalResourceProto {
        LocalResourceProto {
            resource: Some(UrlProto {
                scheme: Some(scheme.to_owned()),
                file: Some(path.to_str().unwrap().to_owned()),
                ..UrlProto::default()
            }),
            r#type: Some(LocalResourceTypeProto::File.into()),
            ..LocalResourceProto::default()
        }
    }

    #[test]
    fn only_plain_local_files_are_copied_and_only_into_the_directory() {
        let root = tempfile::tempdir().unwrap();
        let (source, work) = (root.path().join("source"), root.path().join("work"));
        fs::write(&source, "content").unwrap();
        let file = resource("file", &source);
        localise(&work, "./lib/a.jar", &file).unwrap();
        assert_eq!(fs::read(work.join("lib/a.jar")).unwrap(), b"content");

        let refusal = |name, resource| localise(&work, name, resource).unwrap_err().to_string();
        let outside = root.path().join("outside");
        for name in ["", ".", "../outside", "lib/../../outside", outside.to_str().unwrap()] {
            assert!(refusal(name, &file).contains("inside"), "{name}");
        }
        assert!(!outside.exists());
        assert!(refusal("lib/a.jar", &file).contains("exists"));
        let (remote, directory) = (resource("hdfs", &source), resource("file", root.path()));
        assert!(refusal("b", &remote).contains("hdfs://"));
        assert!(refusal("b", &directory).contains("plain file"));
        let missing = resource("file", &outside);
        assert!(refusal("b", &missing).contains("outside"));
        let mut archive = file.clone();
        archive.set_type(LocalResourceTypeProto::Archive);
        assert!(refusal("b", &archive).contains("archive"));
    }
}

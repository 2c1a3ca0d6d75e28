//! Reading the configuration again, off the loop: on request, and when the Fair file changes.

mod queue_conf;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use hadoop_proto::{Exception, RemoteError};
use ryarn_cluster::{
    Caller, RefreshNodeSizes, RefreshNodes, RefreshQueues, SetAdmins, SetMaxPriority,
};
use ryarn_conf::{Errors, Loaded, NodeSettings, QueueProperties, SchedulerKind, Settings};
use tokio::sync::Mutex;
use tracing::{error, info, warn};

use crate::core_loop::Core;
use crate::users::{Users, admins};

/// A changed file is loaded once two looks in a row find it the same, so as not to catch it half
/// written.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// Where the settings came from.
#[derive(Clone, Debug, Default)]
pub struct ConfSource {
    /// The folder with Hadoop's XML files.
    pub dir: Option<PathBuf>,
    /// The `-D` flags.
    pub overrides: Vec<(String, String)>,
}

/// The part of the configuration that a refresh brings into force.
#[derive(Clone, Copy, Debug)]
pub enum Part {
    Queues,
    MaxPriority,
    Admins,
    ProxyUsers,
    Groups,
    ServiceAcls,
    /// The host lists. Barred nodes leave at once.
    Nodes,
    /// The same, but they drain, for the time given or else the configured one.
    NodesGracefully {
        timeout_s: Option<i32>,
    },
    NodeSizes,
}

pub struct Reloader {
    source: Option<ConfSource>,
    core: Core,
    users: Arc<Users>,
    /// Held throughout a refresh, so that an older reading never replaces a newer one.
    fair_file: Mutex<Option<FairFile>>,
}

/// The allocation file of the queues in force.
#[derive(Clone)]
struct FairFile {
    path: PathBuf,
    /// As it was when it was last read, whatever came of that.
    read_at: Option<Stamp>,
    /// Whether the queues in force are from it, rather than the defaults for a missing file.
    is_in_force: bool,
}

/// What changes when a file is written or replaced.
type Stamp = (u64, u64, [i64; 4]);

impl Reloader {
    pub fn new(
        settings: &Settings,
        source: Option<ConfSource>,
        core: Core,
        users: Arc<Users>,
    ) -> Self {
        let fair_file = allocation_file(settings).map(|path| {
            let read_at = stamp(std::fs::metadata(path));
            FairFile { path: path.to_owned(), read_at, is_in_force: read_at.is_some() }
        });
        Self { source, core, users, fair_file: Mutex::new(fair_file) }
    }

    /// Reads and validates all the files, then applies `part`. After an error nothing has changed.
    pub async fn refresh(&self, caller: Caller, part: Part) -> Result<(), RemoteError> {
        let mut fair_file = self.fair_file.lock().await;
        if let (Part::Queues, Some(file)) = (part, &mut *fair_file) {
            file.read_at = stamp_of(&file.path).await;
        }
        let Loaded { settings, notices, .. } = self.load(None).await?;
        match part {
            Part::Queues => {
                self.apply_queues(caller, settings, &mut fair_file).await?;
                notices.iter().for_each(|notice| warn!("{notice}"));
            }
            Part::MaxPriority => {
                let priority = settings.applications.cluster_max_priority;
                self.core.call(caller, SetMaxPriority { priority }).await?;
            }
            Part::Admins => {
                let acl = admins(&settings, &self.users.login);
                self.core.call(caller, SetAdmins { acl: acl.clone() }).await?;
                self.users.set_admins(acl);
            }
            Part::ProxyUsers => self.users.set_proxy_users(settings.security.proxy_users),
            Part::Groups => self.users.groups.refresh(settings.security.groups),
            Part::ServiceAcls => self.users.set_service_acls(settings.security.services)?,
            Part::Nodes => self.core.call(caller, host_lists(settings.nodes, None)?).await?,
            Part::NodesGracefully { timeout_s } => {
                let timeout_s = timeout_s.or(Some(settings.nodes.decommission_timeout_s));
                self.core.call(caller, host_lists(settings.nodes, timeout_s)?).await?
            }
            Part::NodeSizes => {
                self.core.call(caller, RefreshNodeSizes { sizes: settings.nodes.sizes }).await?
            }
        }
        Ok(())
    }

    /// Refreshes the queues whenever the Fair Scheduler's allocation file has changed.
    pub async fn watch_fair_file(self: Arc<Self>, started_on: Arc<Settings>) {
        if self.source.is_none() || allocation_file(&started_on).is_none() {
            return;
        }
        // The first stamp was taken after the recovery, and the file was read before it.
        let is_same = |now: Loaded| now.settings.scheduler.fair == started_on.scheduler.fair;
        if !self.load(None).await.is_ok_and(is_same)
            && let Some(file) = &mut *self.fair_file.lock().await
        {
            file.read_at = None;
        }
        let mut last_look = None;
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let Some(file) = self.fair_file.lock().await.clone() else {
                return;
            };
            let look = stamp_of(&file.path).await;
            if std::mem::replace(&mut last_look, look) != look || look == file.read_at {
                continue;
            }
            let file = file.path;
            match self.refresh(Caller::ResourceManager, Part::Queues).await {
                Ok(()) => info!(?file, "the queues are reloaded"),
                Err(fault) => error!(?file, "the queues stay as they were: {}", fault.message),
            }
        }
    }

    async fn apply_queues(
        &self,
        caller: Caller,
        settings: Settings,
        fair_file: &mut Option<FairFile>,
    ) -> Result<(), RemoteError> {
        let path = allocation_file(&settings).map(Path::to_owned);
        let exists = match &path {
            Some(path) => stamp_of(path).await.is_some(),
            None => false,
        };
        // A missing file reads as the defaults, which would drop every limit and ACL.
        if let Some(file) = fair_file.as_ref().filter(|file| file.is_in_force)
            && settings.scheduler.kind == SchedulerKind::Fair
            && !exists
        {
            let missing = path.as_ref().unwrap_or(&file.path);
            return Err(Exception::Yarn.with(format!("the allocation file {missing:?} is missing")));
        }
        self.users.expect_queues(&settings);
        let settings = Arc::new(settings);
        self.core.call(caller, RefreshQueues { settings }).await?;
        if let (Some(file), Some(path)) = (fair_file, path) {
            (file.path, file.is_in_force) = (path, exists);
        }
        Ok(())
    }

    async fn load(&self, queues: Option<Arc<QueueProperties>>) -> Result<Loaded, RemoteError> {
        let source = self.source.clone().ok_or_else(|| {
            Exception::Yarn.with("this ResourceManager was given its settings without files")
        })?;
        let loading =
            tokio::task::spawn_blocking(move || source.load_with(queues.as_deref())).await;
        let loaded = loading.map_err(|error| Exception::Yarn.with(error.to_string()))?;
        loaded.map_err(|errors| Exception::Yarn.with(errors.to_string()))
    }
}

impl ConfSource {
    /// Reads and validates the configuration.
    pub fn load(&self) -> Result<Loaded, Errors> {
        ryarn_conf::load(self.dir.as_deref(), &self.overrides)
    }

    /// The same with stored queues, if there are any, in place of their file.
    pub(crate) fn load_with(&self, queues: Option<&QueueProperties>) -> Result<Loaded, Errors> {
        let (dir, overrides) = (self.dir.as_deref(), &self.overrides);
        queues.map_or_else(|| self.load(), |it| ryarn_conf::load_with_queues(dir, overrides, it))
    }
}

/// A start goes on without its exclude file. A refresh would take every excluded node back.
fn host_lists(
    NodeSettings { include, exclude, missing_exclude_file, .. }: NodeSettings,
    drain_timeout_s: Option<i32>,
) -> Result<RefreshNodes, RemoteError> {
    match missing_exclude_file {
        Some(path) => Err(Exception::Yarn.with(format!("the exclude file {path:?} is missing"))),
        None => Ok(RefreshNodes { include, exclude, drain_timeout_s }),
    }
}

fn allocation_file(settings: &Settings) -> Option<&Path> {
    let path = settings.scheduler.fair.allocation_file.as_deref();
    path.filter(|_| settings.scheduler.kind == SchedulerKind::Fair)
}

async fn stamp_of(path: &Path) -> Option<Stamp> {
    stamp(tokio::fs::metadata(path).await)
}

fn stamp(metadata: std::io::Result<std::fs::Metadata>) -> Option<Stamp> {
    let file = metadata.ok()?;
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    Some((file.ino(), file.size(), times))
}

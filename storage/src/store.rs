//! A database directory, and its latest snapshot.
//!
//! A commit renames a new manifest over the old one. So while `MANIFEST` is still the file that the
//! latest snapshot was read from, that snapshot is current, and handing it out costs one `stat`.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::error::At;
use crate::file_cache::FileCache;
use crate::lock::{identity, locked};
use crate::{Disk, OsDisk, Result, Snapshot};

/// The time between looks at whether the mapped files have changed, for each that there is. Looking
/// at one takes about a microsecond.
const RECHECK_INTERVAL: Duration = Duration::from_micros(200);

/// A database directory, which need not exist until the first write.
pub struct Store {
    pub(crate) files: Arc<FileCache>,
    pub(crate) disk: Arc<dyn Disk>,
    latest: Mutex<LatestSnapshot>,
}

struct LatestSnapshot {
    snapshot: Option<Arc<Snapshot>>,
    /// When the mapped files are next looked at.
    next_recheck: Instant,
}

impl Store {
    /// A store on the real file system. Nothing is read or made yet.
    pub fn new(dir: &Path) -> Result<Self> {
        Self::on(dir, Arc::new(OsDisk))
    }

    /// A store that makes its changes through `disk`.
    pub fn on(dir: &Path, disk: Arc<dyn Disk>) -> Result<Self> {
        let files = FileCache::new(std::path::absolute(dir).at(dir)?);
        let latest = LatestSnapshot { snapshot: None, next_recheck: Instant::now() };
        Ok(Self { files: Arc::new(files), disk, latest: Mutex::new(latest) })
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.files.dir
    }

    /// What it makes its changes through.
    pub fn disk(&self) -> &dyn Disk {
        &*self.disk
    }

    /// The latest commit, by any process; `None` if there is no database yet.
    pub fn snapshot(&self) -> Result<Option<Arc<Snapshot>>> {
        let on_disk = identity(&self.files.manifest_path);
        let mut latest = locked(&self.latest);

        // A file that is cut short under its map would end the process at the next read.
        if latest.next_recheck <= Instant::now() {
            if self.files.evict_changed() {
                latest.snapshot = None;
            }
            latest.next_recheck = Instant::now() + RECHECK_INTERVAL * self.files.count() as u32;
        }

        // Where the system cannot tell files apart, the manifest is read every time.
        let cached = latest.snapshot.as_ref().and_then(|snapshot| snapshot.identity());
        if on_disk.is_none() || on_disk != cached {
            latest.snapshot = Snapshot::read(&self.files)?.map(Arc::new);
            let named = latest.snapshot.iter().flat_map(|snapshot| snapshot.manifest.files());
            let ids: HashSet<u64> = named.map(|file| file.id).collect();
            self.files.retain(&ids);
        }
        Ok(latest.snapshot.clone())
    }
}

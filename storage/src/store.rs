//! A database directory, and the snapshots that readers take of it.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use rayon::prelude::*;

use crate::error::At;
use crate::file::MappedFile;
use crate::lock::{identity, identity_of, locked};
use crate::manifest::{FileInfo, MANIFEST, Manifest};
use crate::{Disk, Error, OsDisk, Place, Result, Table, TableInfo, Transaction, Watch};

/// How long mapped files go unwatched, for each that there is. Looking at one takes about a
/// microsecond.
const UNWATCHED: Duration = Duration::from_micros(200);

/// A database directory, which need not exist until the first write.
pub struct Store {
    pub(crate) files: Arc<Files>,
    pub(crate) disk: Arc<dyn Disk>,
    latest: Mutex<Latest>,
}

struct Latest {
    snapshot: Option<Arc<Snapshot>>,
    /// When the mapped files are next looked at.
    due: Instant,
}

/// The files mapped so far, shared between snapshots so that each page is checked once.
pub(crate) struct Files {
    pub dir: PathBuf,
    pub manifest: PathBuf,
    mapped: Mutex<HashMap<u64, Arc<MappedFile>>>,
}

/// The database as one commit left it.
pub struct Snapshot {
    pub(crate) manifest: Manifest,
    pub(crate) files: Arc<Files>,
    tables: Vec<OnceLock<Arc<Table>>>,
    /// The manifest's identity, and the open file that keeps it from being used again.
    source: Option<((u64, u64), File)>,
}

impl Store {
    /// A store on the real file system. Nothing is read or made yet.
    pub fn new(dir: &Path) -> Result<Self> {
        Self::on(dir, Arc::new(OsDisk))
    }

    /// A store that makes its changes through `disk`.
    pub fn on(dir: &Path, disk: Arc<dyn Disk>) -> Result<Self> {
        let dir = std::path::absolute(dir).at(dir)?;
        let files = Files { manifest: dir.join(MANIFEST), dir, mapped: Mutex::default() };
        let latest = Latest { snapshot: None, due: Instant::now() }.into();
        Ok(Self { files: Arc::new(files), disk, latest })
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
        let current = identity(&self.files.manifest);
        let Latest { snapshot: latest, due } = &mut *locked(&self.latest);
        // A file that is cut short under its map would end the process at the next read.
        if *due <= Instant::now() {
            let mut mapped = locked(&self.files.mapped);
            if mapped.extract_if(|_, file| file.has_changed()).count() > 0 {
                *latest = None;
            }
            *due = Instant::now() + UNWATCHED * mapped.len() as u32;
        }
        let known = latest.as_ref().and_then(|snapshot| snapshot.source.as_ref());
        if current.is_none() || current != known.map(|source| source.0) {
            *latest = Snapshot::read(&self.files)?.map(Arc::new);
            let live: HashSet<u64> =
                latest.iter().flat_map(|s| s.manifest.files()).map(|file| file.id).collect();
            locked(&self.files.mapped).retain(|id, _| live.contains(id));
        }
        Ok(latest.clone())
    }

    /// Waits for the writer lock and starts a change, making the database if need be.
    pub fn begin<'a>(&'a self, watch: &'a dyn Watch) -> Result<Transaction<'a>> {
        Transaction::begin(self, watch)
    }
}

impl Files {
    pub fn map(&self, info: FileInfo) -> Result<Arc<MappedFile>> {
        if let Some(file) = locked(&self.mapped).get(&info.id) {
            return Ok(file.clone());
        }
        let file = Arc::new(self.open(info)?);
        locked(&self.mapped).insert(info.id, file.clone());
        Ok(file)
    }

    pub fn open(&self, info: FileInfo) -> Result<MappedFile> {
        let path = info.kind.path(&self.dir, info.id);
        match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let named = self
                    .read_manifest()?
                    .is_some_and(|(now, _)| now.files().any(|file| file.id == info.id));
                Err(if named {
                    Error::Damaged(path, "the file is missing".into())
                } else {
                    Error::Stale
                })
            }
            file => MappedFile::open(&file.at(&path)?, &path, info.id, info.kind.format_version()),
        }
    }

    fn read_manifest(&self) -> Result<Option<(Manifest, File)>> {
        let file = match File::open(&self.manifest) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) if error.kind() == ErrorKind::NotADirectory => {
                return Err(Error::NotADatabase(self.dir.clone()));
            }
            file => file.at(&self.manifest)?,
        };
        let mapped = MappedFile::open(&file, &self.manifest, 0, Manifest::FORMAT_VERSION)?;
        match mapped.description::<Manifest>()? {
            manifest if manifest.tables.iter().all(TableInfo::is_sound) => {
                Ok(Some((manifest, file)))
            }
            _ => Err(mapped.damaged("its counts contradict each other")),
        }
    }
}

impl Snapshot {
    fn read(files: &Arc<Files>) -> Result<Option<Self>> {
        Ok(files.read_manifest()?.map(|(manifest, file)| Self {
            tables: manifest.tables.iter().map(|_| OnceLock::new()).collect(),
            manifest,
            files: files.clone(),
            source: identity_of(&file).map(|identity| (identity, file)),
        }))
    }

    /// The tables, in the order of their making.
    pub fn tables(&self) -> &[TableInfo] {
        &self.manifest.tables
    }

    /// The places that users have named.
    pub fn places(&self) -> &[Place] {
        &self.manifest.places
    }

    /// Opens the table of that name, in any case. Fails with [`Error::Stale`] if a later commit
    /// has removed one of its files.
    pub fn table(&self, name: &str) -> Result<Option<Arc<Table>>> {
        let Some(at) = self.manifest.position(name) else { return Ok(None) };
        if self.tables[at].get().is_none() {
            let table = Table::open(&self.manifest.tables[at], |file| self.files.map(file))?;
            let _ = self.tables[at].set(Arc::new(table));
        }
        Ok(self.tables[at].get().cloned())
    }

    /// Reads every file of a table afresh against its checksums, and returns how many there are.
    pub fn check(&self, table: &TableInfo, watch: &dyn Watch) -> Result<usize> {
        watch.begin(&format!("Checking {}", table.name), table.bytes());
        let files: Vec<_> = table.files().collect();
        files.par_iter().try_for_each(|&file| {
            let checked = self.files.open(file).and_then(|mapped| mapped.check());
            checked.map_err(|error| table.with_remedy(error))?;
            watch.advance(file.bytes)
        })?;
        Ok(files.len())
    }
}

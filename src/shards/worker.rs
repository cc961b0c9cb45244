//! The side of a job that has the shards' files at hand.

use std::path::Path;
use std::sync::{Arc, Mutex};

use landql_core::{Context, Error, ErrorKind, Result, locked};
use landql_storage::{Store, Table};

use super::task::answer;
use super::{Address, Catalog, Task, decode, encode, gather, import, sample, sites, upkeep};
use crate::verbs::sharded::{change, ridge};

/// How many shards stay mapped, so that their pages are checked once.
const KEPT_OPEN: usize = 256;

type Serve = fn(&Worker, &[u8], &[u8], Context) -> Result<Vec<u8>>;

const fn entry<T: Task>() -> (&'static str, Serve) {
    (T::NAME, |worker, shared, part, mut context| {
        let task = decode::<T>(shared)?;
        context.recall = task.recall();
        let context = Arc::new(context);
        let reply = task.run(decode(part)?, worker, &context);
        answer(&context, reply.and_then(|reply| encode(&reply)))
    })
}

const TASKS: [(&str, Serve); 13] = [
    entry::<import::StageFile>(),
    entry::<import::WriteShard>(),
    entry::<upkeep::IndexChange>(),
    entry::<upkeep::Check>(),
    entry::<sites::Nearest>(),
    entry::<sample::Count>(),
    entry::<sample::Draw>(),
    entry::<gather::Read>(),
    entry::<change::Compare>(),
    entry::<ridge::Survey>(),
    entry::<ridge::CountBlocks>(),
    entry::<ridge::Sum>(),
    entry::<ridge::Score>(),
];

/// Runs the parts of [`Job`](super::Job)s. A process needs only one, which its threads can share.
#[derive(Default)]
pub struct Worker {
    /// The one that was used last is last.
    open: Mutex<Vec<Arc<Store>>>,
}

impl Worker {
    /// Runs one part of a job, and gives its reply. A job can read and write any file, so it must
    /// come from a client that is trusted.
    pub fn serve(&self, name: &str, shared: &[u8], part: &[u8]) -> Result<Vec<u8>> {
        self.serve_in(name, shared, part, Context::default())
    }

    /// Lets go of the shards that were used longest ago, until at most so many bytes are mapped.
    /// Mapped pages count as the process's memory, which a scheduler may limit.
    pub fn keep_at_most(&self, mut bytes: u64) {
        let mut open = locked(&self.open);
        let is_too_much = |store: &Arc<Store>| {
            let snapshot = store.snapshot().ok().flatten();
            let size = snapshot.and_then(|snapshot| Some(snapshot.tables().first()?.bytes()));
            bytes.checked_sub(size.unwrap_or(0)).map(|left| bytes = left).is_none()
        };
        let excess = open.iter().rposition(is_too_much).map_or(0, |last| last + 1);
        open.drain(..excess);
    }

    pub(super) fn serve_in(
        &self,
        name: &str,
        shared: &[u8],
        part: &[u8],
        context: Context,
    ) -> Result<Vec<u8>> {
        let unknown = || Error::invalid(format!("this version of LandQL has no job {name}"));
        let serve = TASKS.iter().find(|task| task.0 == name).ok_or_else(unknown)?.1;
        serve(self, shared, part, context)
    }

    pub(super) fn store(&self, address: &Address) -> Result<Arc<Store>> {
        let mut open = locked(&self.open);
        let store = match open.iter().position(|store| store.path() == address.path) {
            Some(at) => open.remove(at),
            None => {
                // A map would keep a replaced shard's room on the disk.
                open.retain(|store| store.path().exists());
                Store::new(&address.path)?.into()
            }
        };
        let excess = (open.len() + 1).saturating_sub(KEPT_OPEN);
        open.drain(..excess);
        open.push(store.clone());
        Ok(store)
    }

    pub(crate) fn table(&self, address: &Address) -> Result<Arc<Table>> {
        table_in(&*self.store(address)?, address).map_err(|error| {
            match is_replaced(&address.path) {
                Ok(true) => Error::new(ErrorKind::Conflict, "an import replaced a shard meanwhile")
                    .help("run the statement again"),
                _ => error,
            }
        })
    }
}

/// Whether the database that a shard is in can be seen, and no longer lists it.
fn is_replaced(shard: &Path) -> Result<bool> {
    let Some(database) = shard.ancestors().nth(2) else { return Ok(false) };
    let Some(snapshot) = Store::new(database)?.snapshot()? else { return Ok(false) };
    Ok(!Catalog::names(&snapshot, None)?.iter().any(|name| shard.ends_with(name)))
}

/// A shard's table, so long as it is as its list says.
pub(super) fn table_in(store: &Store, address: &Address) -> Result<Arc<Table>> {
    let path = address.path.display();
    let Some(snapshot) = store.snapshot()? else {
        return Err(Error::new(ErrorKind::Io, format!("the shard {path} is not there"))
            .help("every worker must see the database at the same path"));
    };
    let first = snapshot.tables().first().filter(|info| info.rows() as u64 == address.rows);
    let table = first.map(|info| snapshot.table(&info.name)).transpose()?.flatten();
    table.ok_or_else(|| {
        Error::new(ErrorKind::Damaged, format!("the shard {path} has been changed by itself"))
            .help("put it back as it was, or start over with IMPORT ... REPLACE")
    })
}

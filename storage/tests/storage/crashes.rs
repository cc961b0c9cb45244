//! Fails each write, sync and rename of each kind of change. The database must open as it was
//! before, or as it is after.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use landql_storage::{Disk, DiskFile, IndexKind, IndexSpec, OsDisk, Result, Store, Transaction};

use crate::support::{append, change, contents, delete_first_block};

#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// One operation fails, as on a full disk.
    Error,
    /// Nothing more happens, and files lose half of what was not synced.
    Crash,
    /// The same, and names that were not synced are lost too.
    PowerCut,
}

struct State {
    fault: Fault,
    /// Operations until the fault; negative after it.
    left: isize,
    unsynced_files: Vec<PathBuf>,
    /// Each path whose entry is not synced, and what it held before.
    unsynced_names: HashMap<PathBuf, Option<Vec<u8>>>,
}

#[derive(Clone)]
struct FaultyDisk(Arc<Mutex<State>>);

struct FaultyFile(FaultyDisk, PathBuf, std::fs::File);

impl FaultyDisk {
    fn step<T>(&self, operation: impl FnOnce(&mut State) -> io::Result<T>) -> io::Result<T> {
        let mut state = self.0.lock().unwrap();
        state.left -= 1;
        if state.left == -1 || (state.left < 0 && state.fault != Fault::Error) {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            operation(&mut state)
        }
    }

    /// Leaves the files as the fault would, and says whether it came.
    fn settle(&self) -> bool {
        let state = self.0.lock().unwrap();
        for path in
            state.unsynced_files.iter().filter(|path| state.fault != Fault::Error && path.exists())
        {
            std::fs::File::options()
                .write(true)
                .open(path)
                .unwrap()
                .set_len(path.metadata().unwrap().len() / 2)
                .unwrap();
        }
        for (path, before) in state.unsynced_names.iter().filter(|_| state.fault == Fault::PowerCut)
        {
            match before {
                Some(bytes) => std::fs::write(path, bytes).unwrap(),
                None => drop(std::fs::remove_file(path)),
            }
        }
        state.left < 0
    }
}

impl State {
    fn touch(&mut self, path: &Path) {
        self.unsynced_names.entry(path.into()).or_insert_with(|| std::fs::read(path).ok());
    }
}

impl Disk for FaultyDisk {
    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.step(|_| OsDisk.create_dir(path))
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        self.step(|state| {
            state.touch(path);
            state.unsynced_files.push(path.into());
            Ok(Box::new(FaultyFile(self.clone(), path.into(), std::fs::File::create(path)?)) as _)
        })
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.step(|state| {
            state.touch(to);
            state
                .unsynced_files
                .iter_mut()
                .filter(|path| *path == from)
                .for_each(|path| *path = to.into());
            OsDisk.rename(from, to)
        })
    }

    /// A removal is taken to be durable at once, which is the worse case.
    fn remove(&self, path: &Path) -> io::Result<()> {
        self.step(|_| OsDisk.remove(path))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.step(|state| {
            state.unsynced_names.retain(|path, _| path.parent() != Some(dir));
            Ok(())
        })
    }
}

impl Write for FaultyFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.step(|_| self.2.write(&bytes[..bytes.len().min(16 << 10)]))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl DiskFile for FaultyFile {
    fn sync(&mut self) -> io::Result<()> {
        self.0.step(|state| {
            state.unsynced_files.retain(|path| *path != self.1);
            Ok(())
        })
    }
}

type Work = fn(&mut Transaction) -> Result<()>;

fn copy(from: &Path, to: &Path) {
    for entry in from.read_dir().into_iter().flatten().flatten() {
        std::fs::create_dir_all(to).unwrap();
        std::fs::copy(entry.path(), to.join(entry.file_name())).unwrap();
    }
}

#[test]
fn a_change_happens_whole_or_not_at_all() {
    let history: [Work; 7] = [
        |transaction| append(transaction, 600),
        |transaction| append(transaction, 100),
        delete_first_block,
        |transaction| transaction.compact("t"),
        |transaction| transaction.create_table("t", 8).and_then(|()| append(transaction, 20)),
        |transaction| transaction.create_index("t", IndexSpec::new(IndexKind::Ivf)),
        |transaction| transaction.drop_table("t"),
    ];
    let scratch = tempfile::tempdir().unwrap();
    let (base, trial) = (scratch.path().join("base"), scratch.path().join("trial"));
    let read = |dir: &Path| contents(&Store::new(dir).unwrap()).unwrap();
    for (step, work) in history.into_iter().enumerate() {
        let (before, mut outcomes) = (read(&base), Vec::new());
        for fault in [Fault::Error, Fault::Crash, Fault::PowerCut] {
            for left in 0.. {
                drop(std::fs::remove_dir_all(&trial));
                copy(&base, &trial);
                let disk = FaultyDisk(Arc::new(Mutex::new(State {
                    fault,
                    left,
                    unsynced_files: Vec::new(),
                    unsynced_names: HashMap::new(),
                })));
                let committed =
                    change(&Store::on(&trial, Arc::new(disk.clone())).unwrap(), work).is_ok();
                let (faulted, found) = (disk.settle(), read(&trial));
                // The next writer must cope with whatever was left, and clear it away.
                let store = Store::new(&trial).unwrap();
                change(&store, |_| Ok(())).unwrap();
                let snapshot = store.snapshot().unwrap().unwrap();
                let files: usize = snapshot
                    .tables()
                    .iter()
                    .map(|table| snapshot.check(table, &landql_storage::Unwatched).unwrap())
                    .sum();
                assert_eq!(
                    (trial.read_dir().unwrap().count(), read(&trial)),
                    (files + 2, found.clone()),
                    "step {step}, operation {left}"
                );
                outcomes.push((committed, found));
                if !faulted {
                    break;
                }
            }
        }
        change(&Store::new(&base).unwrap(), work).unwrap();
        let after = read(&base);
        assert!(outcomes.len() > 20);
        assert!(
            outcomes
                .iter()
                .all(|(committed, found)| *found == after || (!committed && *found == before)),
            "step {step}"
        );
    }
}

#[test]
fn a_folder_of_other_files_is_left_alone() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("0123456789abcdef.seg"), "not ours to judge").unwrap();
    let error =
        change(&Store::new(dir.path()).unwrap(), |transaction| append(transaction, 1)).unwrap_err();
    assert!(error.to_string().contains("not a LandQL database"));
    assert_eq!(dir.path().read_dir().unwrap().count(), 1);
}

#[test]
fn small_appends_are_merged() {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::new(dir.path()).unwrap();
    (0..100).for_each(|_| change(&store, |transaction| append(transaction, 3)).unwrap());
    assert_eq!(store.snapshot().unwrap().unwrap().tables()[0].rows(), 300);
    assert!(dir.path().read_dir().unwrap().count() < 20);
}

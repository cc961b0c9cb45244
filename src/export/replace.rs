//! Writes a file whole or not at all.

use std::hash::{BuildHasher, RandomState};
use std::io::{BufWriter, Write};
use std::path::Path;

use landql_storage::Disk;

use crate::{Error, ErrorKind, Result};

/// Has `write` fill a file beside `path`, which takes that name only once it is durable. The
/// system's errors name that path.
pub(crate) fn replace(
    disk: &dyn Disk,
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    draft_and_rename(disk, path, write)
        .map_err(|error| if error.kind() == ErrorKind::Io { error.in_file(path) } else { error })
}

fn draft_and_rename(
    disk: &dyn Disk,
    path: &Path,
    write: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
) -> Result<()> {
    // A link is followed, so that the file it names is the one replaced.
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().filter(|folder| folder.is_dir()).ok_or_else(|| {
        Error::invalid(format!("the folder for {} does not exist", path.display()))
    })?;
    let draft = folder.join(format!(".landql-{:016x}", RandomState::new().hash_one(&target)));
    let mut out = BufWriter::with_capacity(1 << 20, disk.create(&draft)?);
    let fill = || -> Result<()> {
        if let Ok(old) = target.metadata() {
            std::fs::set_permissions(&draft, old.permissions())?;
        }
        write(&mut out)?;
        out.flush()?;
        out.get_mut().sync()?;
        drop(out);
        Ok(disk.rename(&draft, &target)?)
    };
    fill().inspect_err(|_| drop(disk.remove(&draft)))?;
    Ok(disk.sync_dir(folder)?)
}

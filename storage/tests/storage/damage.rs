//! A changed file gives an error that names it, or makes no difference. It never gives other data.

use landql_storage::{IndexKind, IndexSpec, Store, Unwatched};

use crate::support::{append, change, contents, delete_first_block};

fn database() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::new(dir.path()).unwrap();
    change(&store, |transaction| append(transaction, 700)).unwrap();
    IndexKind::OWN.into_iter().for_each(|kind| {
        change(&store, |transaction| transaction.create_index("t", IndexSpec::new(kind))).unwrap()
    });
    change(&store, delete_first_block).unwrap();
    dir
}

#[test]
fn a_flipped_byte_or_a_cut_is_found() {
    let dir = database();
    let expected = contents(&Store::new(dir.path()).unwrap()).unwrap();
    let check = |store: &Store| {
        store
            .snapshot()?
            .iter()
            .try_for_each(|snapshot| snapshot.check(&snapshot.tables()[0], &Unwatched).map(drop))
    };
    for path in dir
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| !path.ends_with("LOCK"))
    {
        let (bytes, name) =
            (std::fs::read(&path).unwrap(), path.file_name().unwrap().to_str().unwrap());
        let flipped = |at: usize| [&bytes[..at], &[bytes[at] ^ 0x10], &bytes[at + 1..]].concat();
        let places = (0..24)
            .chain((24..bytes.len()).step_by(bytes.len() / 40))
            .chain(bytes.len() - 40..bytes.len());
        for damaged in places
            .map(flipped)
            .chain([0, 10, bytes.len() / 2, bytes.len() - 1].map(|length| bytes[..length].to_vec()))
        {
            std::fs::write(&path, damaged).unwrap();
            let store = Store::new(dir.path()).unwrap();
            match contents(&store) {
                Ok(found) => assert!(found == expected, "{name} was misread"),
                Err(error) => assert!(error.to_string().contains(name), "{error}"),
            }
            assert!(check(&store).unwrap_err().to_string().contains(name));
        }
        std::fs::write(&path, bytes).unwrap();
    }
}

#[test]
fn a_lost_index_can_be_rebuilt() {
    let dir = database();
    let paths = dir.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().is_some_and(|ending| ending == "idx"))
        .for_each(|path| std::fs::remove_file(path).unwrap());
    let store = Store::new(dir.path()).unwrap();
    assert!(contents(&store).unwrap_err().to_string().contains("rebuild it with CREATE INDEX"));
    IndexKind::OWN.into_iter().for_each(|kind| {
        change(&store, |transaction| transaction.create_index("t", IndexSpec::new(kind))).unwrap()
    });
    assert!(
        contents(&store).unwrap() == contents(&Store::new(database().path()).unwrap()).unwrap()
    );
}

#[test]
fn a_newer_format_is_refused() {
    let dir = database();
    let mut manifest = std::fs::read(dir.path().join("MANIFEST")).unwrap();
    manifest[8] = 2;
    std::fs::write(dir.path().join("MANIFEST"), manifest).unwrap();
    let error = change(&Store::new(dir.path()).unwrap(), |_| Ok(())).unwrap_err();
    assert!(error.to_string().contains("format version 2, which needs a newer LandQL"));
}

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use ryarn_store::{EmbeddedStore, Epochs, Key, MemoryStore, Opened, StoreError};

use crate::exercise;

fn open(dir: &Path) -> Result<Opened, StoreError> {
    EmbeddedStore::open(dir, Epochs::default())
}

fn refusal(dir: &Path) -> String {
    open(dir).err().expect("a refusal").to_string()
}

#[test]
fn it_keeps_what_a_model_keeps_and_counts_epochs() {
    let parent = tempfile::tempdir().unwrap();
    let dir = parent.path().join("not/yet/there");
    let (mut model, mut random) = (MemoryStore::default(), fastrand::Rng::with_seed(1));
    for epoch in 0..4 {
        let mut opened = open(&dir).unwrap();
        assert_eq!(opened.epoch, epoch);
        exercise(&mut *opened.store, &mut model, &mut random);
    }
    assert_eq!(fs::metadata(dir).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn a_store_in_use_or_of_another_format_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let (dir, format) = (dir.path(), dir.path().join("FORMAT"));
    let first = open(dir).unwrap();
    assert!(refusal(dir).contains("another process is using it"));
    drop(first);
    fs::write(&format, "ryarn-store 2\n").unwrap();
    assert!(refusal(dir).contains("its format is \"ryarn-store 2\""));
    fs::remove_file(&format).unwrap();
    assert!(refusal(dir).contains("no file FORMAT"));
    fs::write(&format, "ryarn-store 1\r\n").unwrap();
    assert_eq!(open(dir).unwrap().epoch, 1);
}

#[test]
fn a_creation_that_was_cut_short_is_repeated() {
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("records.new")).unwrap();
    fs::write(dir.path().join("records.new/version"), "F").unwrap();
    assert_eq!(open(dir.path()).unwrap().epoch, 0);
}

#[test]
fn all_that_is_in_a_shared_folder_is_private() {
    let dir = tempfile::tempdir().unwrap();
    let share = |path: &Path| fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    share(dir.path());
    drop(open(dir.path()).unwrap());
    share(&dir.path().join("records"));
    open(dir.path()).unwrap().store.keep_aside(&Key::Labels, b"a credential").unwrap();
    let entries = fs::read_dir(dir.path()).unwrap().map(Result::unwrap);
    let shared = entries.map(|entry| entry.metadata().unwrap().permissions().mode() & 0o077);
    assert_eq!(Vec::from_iter(shared), [0; 4]);
}

//! What another user could have written is never believed.

use std::fs;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, lchown, symlink};
use std::path::{Path, PathBuf};

use crate::folder::tempdir;
use crate::search::{Search, only_record};

const ANOTHER_USER: u32 = 54321;

fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

/// Says whether it could: only root can.
fn give_away(path: &Path) -> bool {
    lchown(path, Some(ANOTHER_USER), None).is_ok()
}

fn with_record(store: &Path) -> PathBuf {
    Search::new(store, 3).run().found(3).quietly();
    only_record(store)
}

#[track_caller]
fn assert_unused(store: &Path, cause: &str) {
    let before = fs::read(only_record(store)).unwrap();
    Search::new(store, 4).run().found(4).warned_once(cause);
    assert_eq!(fs::read(only_record(store)).unwrap(), before);
}

#[test]
fn folders_and_records_are_made_for_their_owner_alone() {
    let parent = tempdir().unwrap();
    let record = with_record(&parent.path().join("store"));
    let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let modes: Vec<u32> = record.ancestors().take(3).map(mode).collect();
    assert_eq!(modes, [0o600, 0o700, 0o700]);
}

#[test]
fn a_folder_that_others_can_write_is_unused_and_one_that_they_can_read_is_fine() {
    let store = tempdir().unwrap();
    for folder in with_record(store.path()).ancestors().skip(1).take(2) {
        for mode in [0o720, 0o702, 0o1777] {
            chmod(folder, mode);
            assert_unused(store.path(), "chmod 700");
        }
        chmod(folder, 0o755);
        Search::new(store.path(), 4).run().recalled(3).quietly();
    }
}

#[test]
fn a_folder_of_another_user_is_unused() {
    for depth in [1, 2] {
        let store = tempdir().unwrap();
        if give_away(with_record(store.path()).ancestors().nth(depth).unwrap()) {
            assert_unused(store.path(), "belongs to another user");
        } else {
            let ended = Search::new(Path::new("/"), 4).run();
            ended.found(4).warned_once("belongs to another user");
        }
    }
}

#[test]
fn a_record_that_another_user_could_have_written_is_replaced() {
    let store = tempdir().unwrap();
    let record = with_record(store.path());
    chmod(&record, 0o666);
    let ended = Search::new(store.path(), 4).run();
    ended.found(4).warned_once("other users can write");
    if give_away(&record) {
        let ended = Search::new(store.path(), 5).run();
        ended.found(5).warned_once("belongs to another user");
    }
}

#[test]
fn a_link_to_the_store_is_checked_by_its_target_and_by_its_own_owner() {
    let (store, parent) = (tempdir().unwrap(), tempdir().unwrap());
    let link = parent.path().join("link");
    symlink(store.path(), &link).unwrap();
    with_record(&link);
    chmod(store.path(), 0o777);
    assert_unused(&link, "chmod 700");
    chmod(store.path(), 0o700);
    if give_away(&link) {
        assert_unused(&link.join(""), "another user's link");
    }
}

#[test]
fn nothing_is_written_or_removed_through_a_link_in_the_store() {
    for extension in ["json", "rework"] {
        let (store, outside) = (tempdir().unwrap(), tempdir().unwrap());
        let precious = outside.path().join("precious");
        fs::write(&precious, "data").unwrap();
        let record = with_record(store.path());
        fs::remove_file(&record).unwrap();
        let target = if extension == "json" {
            &precious
        } else {
            outside.path()
        };
        symlink(target, record.with_extension(extension)).unwrap();
        Search::new(store.path(), 4).run().found(4);
        Search::new(store.path(), 5).run().recalled(4).quietly();
        assert_eq!(fs::read_to_string(&precious).unwrap(), "data");
    }
}

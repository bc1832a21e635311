//! What a front end learns while searching and needs again before it can make the next key.

use std::io;

use super::error::{StoreError, failed_to};
use super::{Fields, Key, Store, atomic, read_private};

pub(super) const EXTENSION: &str = "notes";

impl Store {
    /// The notes kept for `key`. Notes can be learnt again, so unreadable ones count as none.
    pub fn notes(&self, key: &Key) -> Fields {
        let shipped = self.shipped().ok().flatten();
        let mut notes = shipped
            .and_then(|it| it.notes(key).cloned())
            .unwrap_or_default();
        notes.extend(self.own_notes(key));
        notes
    }

    pub(super) fn own_notes(&self, key: &Key) -> Fields {
        let read = || {
            let text = read_private(&self.stem(key).ok()?.with_extension(EXTENSION)).ok()??;
            serde_json::from_slice(&text).ok()
        };
        read().unwrap_or_default()
    }

    /// Replaces the notes for `key`, atomically.
    pub fn keep_notes(&self, key: &Key, notes: &Fields) -> Result<(), StoreError> {
        let (_, stem) = self.prepare(key)?;
        let path = stem.with_extension(EXTENSION);
        serde_json::to_vec(notes)
            .map_err(io::Error::from)
            .and_then(|bytes| atomic::replace(&path, &bytes))
            .map_err(failed_to("write", &path))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_come_back_for_their_own_key_only() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::at(folder.path().join("store"));
        let key = |source: &str| Key {
            source: source.to_owned(),
            ..Key::default()
        };
        let notes = Fields::from([("calls.txt".into(), "written".into())]);
        store.keep_notes(&key("a"), &notes).unwrap();
        assert_eq!(store.notes(&key("a")), notes);
        assert_eq!(store.notes(&key("b")), Fields::new());
    }
}

//! Reads a record from its file.

use std::path::Path;

use super::error::StoreError;
use super::key::{Key, folder_name};
use super::private::read_private;
use super::record::{FORMAT, Record};

/// The record at `path`, if a look-up would find it there.
pub(super) fn read_record_in_place(path: &Path) -> Result<Option<Record>, StoreError> {
    let place = |key: &Key| format!("{}/{}.json", folder_name(&key.name), key.id());
    match read_record(path)? {
        Some(record) if !path.ends_with(place(&record.key)) => Err(StoreError::Damaged {
            path: path.to_owned(),
            why: "it holds another key".to_owned(),
        }),
        record => Ok(record),
    }
}

pub(super) fn read_record(path: &Path) -> Result<Option<Record>, StoreError> {
    let damaged = |why: String| StoreError::Damaged {
        path: path.to_owned(),
        why,
    };
    let Some(text) = read_private(path)? else {
        return Ok(None);
    };
    let format = match serde_json::from_slice::<Record>(&text) {
        Ok(record) if record.format == FORMAT => return Ok(Some(record)),
        Ok(record) => record.format,
        Err(error) => match format_of(&text) {
            Some(format) if format != FORMAT => format,
            _ => return Err(damaged(error.to_string())),
        },
    };
    if format > FORMAT {
        return Err(StoreError::Newer {
            path: path.to_owned(),
            format,
        });
    }
    Err(damaged(format!("there is no format {format}")))
}

/// The version that a record or an export declares, whatever else it holds.
pub(super) fn format_of(text: &[u8]) -> Option<u32> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format: u32,
    }
    Some(serde_json::from_slice::<Versioned>(text).ok()?.format)
}

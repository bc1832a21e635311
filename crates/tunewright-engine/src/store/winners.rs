//! Gathering the records that other processes of the user's have made, for every card of a model.

use super::error::StoreError;
use super::{FORMAT, Record, Store};

impl Store {
    /// Each record that serves a whole model of device, as JSON and without its trials.
    pub fn shared_winners(&self) -> Result<Vec<String>, StoreError> {
        let records = self
            .inventory()?
            .records
            .into_iter()
            .map(|stored| stored.record);
        let texts = records
            .filter(|record| record.imported)
            .filter_map(|mut record| {
                record.finding.trials.clear();
                serde_json::to_string(&record).ok()
            });
        Ok(texts.collect())
    }

    /// Imports the record in `text`, unless its model has a winner. Says whether it did.
    pub fn take_in(&self, text: &str) -> Result<bool, String> {
        let record = serde_json::from_str::<Record>(text).ok();
        let record = record.filter(|record| record.format == FORMAT);
        let mut record = record.ok_or("a record is not of this release's format")?;
        (record.key, record.imported) = (record.key.for_model(), true);
        let first = self.publish_record(&record, |stored| stored.imported);
        Ok(first.map_err(|error| error.to_string())?.is_none())
    }
}

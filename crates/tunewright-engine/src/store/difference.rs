//! How one key differs from another, which is why a look-up missed.

use std::fmt;

use serde::Serialize;

use super::{ABSENT, Dependency, Fields, Key, Record};

/// A field in which a key is not a stored one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct KeyDifference {
    /// Its path in the key, such as `source` or `device.model`.
    pub field: String,
    /// Its value, if the key has the field.
    pub now: Option<String>,
    /// The stored key's.
    pub stored: Option<String>,
}

impl fmt::Display for KeyDifference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match (&*self.field, self.field.split_once('.')) {
            ("source", _) => return f.write_str("the source, or something that it calls, changed"),
            ("candidates", _) => return f.write_str("the candidates changed"),
            (_, Some(("versions" | "dependencies", name))) | (name, None) => name.to_owned(),
            (_, Some((group, name))) => format!("{group} {name}"),
        };
        let values = [&self.now, &self.stored].map(Option::as_deref);
        let values = values.map(|value| value.filter(|value| *value != ABSENT));
        if values.into_iter().flatten().any(is_digest) {
            return match values {
                [None, _] => write!(f, "{name} is gone"),
                [_, None] => write!(f, "{name} is new"),
                _ => write!(f, "{name} changed"),
            };
        }
        let [now, then] = values.map(|text| text.unwrap_or("unset"));
        write!(f, "{name} is {now}, and was {then}")
    }
}

/// A digest tells a reader nothing.
fn is_digest(text: &str) -> bool {
    let text = text.rsplit(' ').next().unwrap_or(text);
    text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Key {
    /// The fields that are worth showing, by their paths. A compiler alone reads hundreds of files.
    pub fn fields(&self) -> Vec<(String, &str)> {
        let is_routine = |field: &str, value: &str| {
            let dependency = field
                .strip_prefix("dependencies.")
                .and_then(Dependency::parse);
            dependency.is_some_and(|dependency| dependency.is_local() || value == ABSENT)
        };
        let mut fields = self.all_fields();
        fields.retain(|(field, value)| !is_routine(field, value));
        fields
    }

    fn all_fields(&self) -> Vec<(String, &str)> {
        let plain = [
            ("source", &self.source),
            ("candidates", &self.candidates),
            ("numerics", &self.numerics),
            ("phase", &self.phase),
        ];
        let mut all = Vec::from(plain.map(|(name, value)| (name.to_owned(), value.as_str())));
        all.extend((!self.size.is_unknown()).then(|| ("size".to_owned(), self.size.text())));
        let groups = [
            ("device", &self.device),
            ("versions", &self.versions),
            ("input", &self.input),
            ("dependencies", &self.dependencies),
        ];
        for (group, fields) in groups {
            let fields = fields.iter();
            all.extend(fields.map(|(name, value)| (format!("{group}.{name}"), value.as_str())));
        }
        all
    }

    /// The first of `records` with the fewest differences from this key, if it has any.
    pub fn nearest<'a>(
        &self,
        records: impl IntoIterator<Item = &'a Record>,
    ) -> Option<(&'a Record, Vec<KeyDifference>)> {
        let for_model = self.for_model();
        let records = records
            .into_iter()
            .filter(|it| self.may_share_project(&it.key));
        let compared = records.map(|record| {
            let key = if record.imported { &for_model } else { self };
            (record, key.differences(&record.key))
        });
        let others = compared.filter(|(_, found)| !found.is_empty());
        others.min_by_key(|(_, found)| found.len())
    }

    /// Whether nothing shows that `other` belongs to another project of the same name.
    pub fn may_share_project(&self, other: &Key) -> bool {
        other.project.is_empty() || other.project == self.project
    }

    fn differences(&self, stored: &Key) -> Vec<KeyDifference> {
        let owned = |(field, value): (String, &str)| (field, value.to_owned());
        let mut then: Fields = stored.all_fields().into_iter().map(owned).collect();
        let mut found = Vec::new();
        for (field, now) in self.all_fields().into_iter().map(owned) {
            let (stored, now) = (then.remove(&field), Some(now));
            found.extend((stored != now).then_some(KeyDifference { field, now, stored }));
        }
        found.extend(then.into_iter().map(|(field, stored)| KeyDifference {
            field,
            now: None,
            stored: Some(stored),
        }));
        // One list of dependencies says nothing about what only another has, but for variables.
        let is_listed = !stored.dependencies.is_empty();
        found.retain(|KeyDifference { field, now, stored }| {
            !field.starts_with("dependencies.")
                || (now.is_some() && stored.is_some())
                || (is_listed && field.contains("variable "))
        });
        // A size follows from the rest of the key, and counts only where it alone is far off.
        if found.len() > 1 || self.size.is_similar(&stored.size) {
            found.retain(|difference| difference.field != "size");
        }
        found
    }
}

//! The secrets that a program's commands can see.

use std::collections::BTreeSet;
use std::path::PathBuf;

use tunewright_engine::files::entries;
use tunewright_engine::secrets::{Secrets, is_env_file};
use tunewright_engine::text_file;

use crate::program::Program;

impl Program {
    /// Those of the environment, of its commands, and of the `.env` files that they may load.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::of_process();
        for step in self.commands() {
            let words = Vec::from_iter(step.templates().map(|word| word.text()));
            words.iter().for_each(|word| secrets.add_argument(word));
            secrets.add_text(&words.join(" "));
            for (name, value) in &step.env {
                secrets.add_argument(&format!("{name}={}", value.text()));
            }
        }
        let inputs = Vec::from_iter(self.input_paths());
        let folders = self.commands().map(|step| self.folder_of(step));
        let folders: BTreeSet<PathBuf> = folders.chain(inputs.clone()).collect();
        let beside = folders.iter().flat_map(|it| entries(it));
        // Loaders look upwards for the nearest.
        let above = self.folder.ancestors().map(|folder| folder.join(".env"));
        let files = beside.chain(above);
        for file in files.chain(inputs.clone()).filter(|it| is_env_file(it)) {
            secrets.add_env_file(&text_file::read(&file).unwrap_or_default());
        }
        secrets
    }
}

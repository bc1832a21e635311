//! Copies of the result files that were there before a search. Any command may remove or overwrite
//! those, as `make clean` does.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fs, io};

use tunewright_engine::files::entries;
use tunewright_engine::lock::FileLock;
use tunewright_engine::store::digest;

use super::result_file::put_back;

/// In the program's folder. Each copy has a link beside it, which says where it belongs.
const FOLDER: &str = ".tunewright-old";

const LINK: &str = "place";

/// Dropping it puts the files back.
pub struct Backups {
    program_folder: PathBuf,
    folder: PathBuf,
    /// Each is locked, which tells other processes that this one will put it back.
    copies: HashMap<PathBuf, Option<FileLock>>,
}

impl Backups {
    pub fn new(program_folder: &Path) -> Self {
        Self {
            program_folder: program_folder.to_owned(),
            folder: program_folder.join(FOLDER),
            copies: HashMap::new(),
        }
    }

    /// Copies the file `name`, if it is there when it is first asked for.
    pub fn keep(&mut self, name: &Path) -> io::Result<()> {
        let path = self.program_folder.join(name);
        if self.copies.contains_key(&path) {
            return Ok(());
        }
        let copy = self
            .folder
            .join(digest([name.as_os_str().as_encoded_bytes()]));
        let is_file = path.symlink_metadata().is_ok_and(|it| it.is_file());
        let mut held = None;
        // No command will remove anything from a folder that cannot be written.
        if is_file && !copy.exists() && fs::create_dir_all(&self.folder).is_ok() {
            let file = File::create(&copy)?;
            // Not every file system has locks.
            held = FileLock::on(file.try_clone()?, false).ok();
            fs::copy(&path, &copy)?;
            file.set_modified(path.metadata()?.modified()?)?;
            // Made last, so that half a copy is never put back.
            std::os::unix::fs::symlink(name, copy.with_extension(LINK))?;
        }
        self.copies.insert(path, held);
        Ok(())
    }

    /// Puts back those that no running search holds.
    pub fn restore(&self) {
        for copy in entries(&self.folder).filter(|it| it.extension().is_none()) {
            if FileLock::is_held(&copy) {
                continue;
            }
            let link = copy.with_extension(LINK);
            let restored = match fs::read_link(&link) {
                Ok(name) => put_back(&copy, &self.program_folder.join(name)),
                Err(_) => fs::remove_file(&copy),
            };
            // What fails is tried again by the next run.
            let _ = restored.and_then(|()| fs::remove_file(link));
        }
        let _ = fs::remove_dir(&self.folder);
    }
}

impl Drop for Backups {
    fn drop(&mut self) {
        self.copies.clear();
        self.restore();
    }
}

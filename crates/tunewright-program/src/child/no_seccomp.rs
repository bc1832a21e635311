//! For systems on which the file accesses of children cannot be observed.

use std::io;
use std::io::PipeReader;

use super::Observer;

pub enum Listener {}

impl Listener {
    pub fn install() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn serve(self, _end: &PipeReader, _observer: &[&dyn Observer]) {}
}

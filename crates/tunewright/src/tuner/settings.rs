//! What a [`Tuner`](super::Tuner) is set up with.

use tunewright_core::Budget;
use tunewright_cuda::CudaStream;
use tunewright_engine::store::Store;
use tunewright_engine::{Mode, OwnStrategy};

use crate::search;
use crate::search::StrategyKind;

pub(super) struct Settings {
    pub name: String,
    pub mode: Mode,
    pub store: Store,
    pub budget: Budget,
    pub strategy: StrategyKind,
    pub search: search::Settings,
    pub own_strategy: Option<OwnStrategy>,
    pub seed: u64,
    pub prior: bool,
    pub stream: Option<CudaStream>,
    pub version: Option<String>,
    pub on_warning: Box<dyn Fn(&str) + Send + Sync>,
}

//! All that a process knows of one kernel's keys.

use std::sync::{Arc, Mutex};

use foldhash::{HashMap, HashSet};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use pyo3::{PyTraverseError, PyVisit};
use tunewright_engine::store::Size;
use tunewright_kernel::Winners;

use crate::background::Task;
use crate::cell::{GilCell, Slot};
use crate::mode::LaunchMode;

/// Past this many answers for one key, all are worked out afresh.
const MAX_ANSWERS: usize = 1 << 16;

/// The calls of a key that the warm path cannot tell apart.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Question {
    pub mode: LaunchMode,
    pub shape: u64,
    /// How many divisors went into the shape.
    pub divisors: usize,
}

/// The keys of a bucket share them. The lock is never held while Python runs, so neither a hook
/// nor a fork can find it taken.
#[pyclass(frozen, module = "tunewright._native")]
#[derive(Default)]
pub struct SharedWinners(pub Arc<Mutex<Winners>>);

/// What is behind a key's entry in the kernel's `cache`, if tuning put that there.
#[pyclass(frozen, module = "tunewright._native")]
pub struct TunedEntry {
    pub entry: Py<PyAny>,
    /// A `tunewright._triton.candidates.Candidates`.
    pub candidates: Py<PyAny>,
    pub winners: Arc<Mutex<Winners>>,
}

#[pymethods]
impl TunedEntry {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.entry)?;
        visit.call(&self.candidates)
    }
}

/// How far a key has come.
#[derive(Default)]
pub struct Status {
    pub has_run: bool,
    /// `cache` holds the baseline only because the kernel is not tuned live.
    pub is_withheld: bool,
    /// `frozen` mode found no winner.
    pub is_missed: bool,
    /// The same, but each class of call may take the winner of another key.
    pub may_borrow: bool,
    /// The driver would not launch the winner, and no search has replaced it yet.
    pub is_refused: bool,
    /// The same at any time, after which the key is not explored.
    pub has_refused: bool,
    /// The calls for which tuning has failed. `None` stands for all, while there is no winner.
    pub failed: HashSet<Option<Question>>,
    /// The device's free memory when tuning last lacked it.
    pub short_of_memory: Option<u64>,
}

/// The config for a question, which holds while `cache` has this `entry` for the key.
struct Answer {
    entry: Option<Py<PyAny>>,
    config: Py<PyAny>,
    task: Option<Arc<Task>>,
}

/// A call's config.
pub struct Chosen<'py> {
    pub config: Bound<'py, PyAny>,
    pub origin: Origin,
    /// What it stands in for the winner of.
    pub task: Option<Arc<Task>>,
}

/// The tasks of one key or bucket, each for another size of work.
#[pyclass(frozen, module = "tunewright._native")]
#[derive(Default)]
struct Tasks(GilCell<Vec<Arc<Task>>>);

#[pyclass(frozen, module = "tunewright._native")]
#[derive(Default)]
pub struct KeyState {
    pub baseline: Slot,
    pub tuned: Slot<TunedEntry>,
    pub status: GilCell<Status>,
    answers: GilCell<HashMap<Question, Answer>>,
}

#[pymethods]
impl KeyState {
    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        self.baseline.traverse(&visit)?;
        self.tuned.traverse(&visit)?;
        self.answers.traverse(|answers| {
            let mut answers = answers.values();
            answers.try_for_each(|it| visit.call(&it.entry).and_then(|()| visit.call(&it.config)))
        })
    }
}

impl KeyState {
    /// The config for `question`, given what `cache` holds for the key.
    #[inline]
    pub fn answer<'py>(
        &self,
        py: Python<'py>,
        question: Question,
        entry: Option<&Bound<PyAny>>,
    ) -> Option<Chosen<'py>> {
        let origin = entry.map_or(Origin::Baseline, |_| Origin::Memory);
        let given = self.answers.with(py, |answers| {
            let answer = answers.get(&question)?;
            let holds = answer.entry.as_ref().map(Py::as_ptr) == entry.map(Bound::as_ptr);
            holds.then(|| Chosen {
                config: answer.config.bind(py).clone(),
                origin: answer.task.as_ref().map_or(origin, |_| Origin::Baseline),
                task: answer.task.clone(),
            })
        });
        let takes_baseline = || match question.mode {
            LaunchMode::Off => true,
            LaunchMode::Frozen => {
                entry.is_none() && self.status.with(py, |status| status.is_missed)
            }
            LaunchMode::Tune | LaunchMode::Background => false,
        };
        let baseline = || self.baseline.get(py).filter(|_| takes_baseline());
        given.or_else(|| {
            Some(Chosen {
                config: baseline()?,
                origin: Origin::Baseline,
                task: None,
            })
        })
    }

    pub fn keep_answer(
        &self,
        question: Question,
        (entry, task): (Option<Py<PyAny>>, Option<Arc<Task>>),
        config: &Bound<PyAny>,
    ) {
        let (py, config) = (config.py(), config.clone().unbind());
        let _dropped = self.answers.with(py, |answers| {
            let all = (answers.len() >= MAX_ANSWERS).then(|| std::mem::take(answers));
            (
                all,
                answers.insert(
                    question,
                    Answer {
                        entry,
                        config,
                        task,
                    },
                ),
            )
        });
    }

    /// Says whether there was one.
    pub fn take_answer(&self, py: Python, question: Question) -> bool {
        let taken = self.answers.with(py, |answers| answers.remove(&question));
        taken.is_some()
    }

    pub fn forget_winners(&self, py: Python) {
        let _dropped = (self.tuned.take(py), self.answers.with(py, std::mem::take));
    }

    fn forget_baseline(&self, py: Python) {
        self.status.with(py, |status| status.is_missed = false);
        let _dropped = self.answers.with(py, |answers| {
            Vec::from_iter(answers.extract_if(|_, answer| answer.entry.is_none()))
        });
        self.baseline.take(py);
    }
}

#[pyclass(frozen, module = "tunewright._native")]
pub struct KeyStates {
    by_key: Py<PyDict>,
    /// [`SharedWinners`] by bucket.
    pub(super) buckets: Py<PyDict>,
    /// In `exact` mode: whether a winner keeps its baseline's arithmetic. The key is the hash of
    /// the baseline's binary, with the winner's config if a search compared them, or else its hash.
    pub(super) keeps_arithmetic: Py<PyDict>,
    /// What can be invented around each listed winner, or `None` where it is left alone.
    pub(super) explorations: Py<PyDict>,
    /// [`Tasks`] by key, by bucket, or as `explorations` has them.
    tasks: Py<PyDict>,
    /// The odd numbers that divide a block size in use. The warm path tells shapes apart by them.
    pub divisors: GilCell<Vec<u64>>,
    /// The configs that baselines and buckets rest on.
    configs: Slot<PyTuple>,
}

#[pymethods]
impl KeyStates {
    /// Takes out of `cache` the baselines that stand in for a tuning which was not asked for.
    fn release_withheld(&self, cache: &Bound<PyAny>) -> PyResult<()> {
        let py = cache.py();
        for (key, state) in self.all(py)? {
            if (state.get().status).with(py, |status| std::mem::take(&mut status.is_withheld)) {
                cache.call_method1("pop", (key, py.None()))?;
            }
        }
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        let tables = [&self.by_key, &self.buckets, &self.keeps_arithmetic];
        tables.into_iter().try_for_each(|table| visit.call(table))?;
        visit.call(&self.explorations)?;
        visit.call(&self.tasks)?;
        self.configs.traverse(&visit)
    }

    fn __clear__(&self, py: Python) {
        self.configs.take(py);
    }
}

impl KeyStates {
    /// Of `earlier` ones, which other settings may have made, only the winners are kept.
    pub fn new(py: Python, earlier: Option<&Self>) -> PyResult<Self> {
        let [by_key, buckets, keeps_arithmetic] = [(); 3].map(|()| PyDict::new(py).unbind());
        let states = Self {
            by_key,
            buckets,
            keeps_arithmetic,
            explorations: PyDict::new(py).unbind(),
            tasks: PyDict::new(py).unbind(),
            divisors: GilCell::default(),
            configs: Slot::default(),
        };
        for (key, state) in earlier.map_or(Ok(Vec::new()), |earlier| earlier.all(py))? {
            if let Some(tuned) = state.get().tuned.get(py) {
                states.of(&key)?.get().tuned.set(&tuned);
            }
        }
        Ok(states)
    }

    #[inline]
    pub fn of<'py>(&self, key: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, KeyState>> {
        let by_key = self.by_key.bind(key.py());
        let state = match by_key.get_item(key)? {
            Some(state) => state,
            None => by_key.call_method1("setdefault", (key, KeyState::default()))?,
        };
        Ok(state.cast_into()?)
    }

    fn all<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Vec<(Bound<'py, PyTuple>, Bound<'py, KeyState>)>> {
        self.by_key.bind(py).items().extract()
    }

    /// The task that is kept under `id` for work of this size.
    pub(super) fn task(&self, id: &Bound<PyAny>, size: &Size) -> PyResult<Option<Arc<Task>>> {
        let Some(tasks) = self.tasks.bind(id.py()).get_item(id)? else {
            return Ok(None);
        };
        let serves = |task: &&Arc<Task>| task.size.is_similar(size) && !task.is_done();
        let tasks = &tasks.cast::<Tasks>()?.get().0;
        Ok(tasks.with(id.py(), |tasks| tasks.iter().find(serves).cloned()))
    }

    pub(super) fn add_task(&self, id: &Bound<PyAny>, task: &Arc<Task>) -> PyResult<()> {
        let tasks =
            (self.tasks.bind(id.py())).call_method1("setdefault", (id, Tasks::default()))?;
        let _done = tasks.cast::<Tasks>()?.get().0.with(id.py(), |tasks| {
            tasks.push(task.clone());
            Vec::from_iter(tasks.extract_if(.., |task| task.is_done()))
        });
        Ok(())
    }

    /// Forgets what rested on the configs if they have been replaced, and says whether they have.
    pub fn follow(&self, configs: &Bound<PyAny>) -> PyResult<bool> {
        let py = configs.py();
        let now: Bound<PyTuple> = py.get_type::<PyTuple>().call1((configs,))?.cast_into()?;
        let is_same = |before: Py<PyTuple>| {
            let before = before.bind(py);
            before.len() == now.len() && before.iter().zip(&now).all(|(a, b)| a.is(b))
        };
        if self.configs.set(&now).is_none_or(is_same) {
            return Ok(false);
        }
        self.buckets.bind(py).clear();
        self.tasks.bind(py).clear();
        for (_, state) in self.all(py)? {
            state.get().forget_baseline(py);
        }
        Ok(true)
    }

    /// Adds what the block sizes of `configs` call for, and gives how many divisors there are then.
    pub fn add_divisors(&self, configs: [&Bound<PyAny>; 2]) -> PyResult<usize> {
        let mut values = Vec::new();
        for config in configs {
            let own = config.getattr("kwargs")?.call_method0("values")?;
            values.extend(own.try_iter()?.flat_map(|value| value?.extract::<i64>()));
        }
        Ok(self.divisors.with(configs[0].py(), |divisors| {
            add_divisors(divisors, values);
            divisors.len()
        }))
    }
}

/// Adds the odd numbers that divide one of a config's `values`, or a product of two.
pub fn add_divisors(divisors: &mut Vec<u64>, values: impl IntoIterator<Item = i64>) {
    let sizes = (values.into_iter()).filter(|size| (1..=i32::MAX.into()).contains(size));
    let odd = sizes.map(|size| (size >> size.trailing_zeros()) as u64);
    let odd = Vec::from_iter([1].into_iter().chain(odd));
    for product in odd.iter().flat_map(|a| odd.iter().map(move |b| a * b)) {
        if product != 1 && !divisors.contains(&product) {
            divisors.push(product);
        }
    }
}

/// A library may have put any mapping in the place of `cache`.
#[inline]
pub fn look_up<'py>(
    cache: &Bound<'py, PyAny>,
    key: &Bound<'py, PyTuple>,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    match cache.cast_exact::<PyDict>() {
        Ok(dict) => dict.get_item(key),
        Err(_) => (cache.contains(key)?.then(|| cache.get_item(key))).transpose(),
    }
}

/// Where a call's config came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Baseline,
    Memory,
    Store,
    Search,
}

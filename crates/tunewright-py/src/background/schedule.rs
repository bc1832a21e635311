//! What a call does for the task that it waits for, and which task goes first.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use tunewright_cuda::Event;
use tunewright_engine::store::Size;
use tunewright_kernel::{Gate, Winners};

use super::slice::{self, Slice, share};
use super::task::{MAX_REFUSALS, Phase, Task};
use crate::cell::GilCell;
use crate::tuning::{self, Gpu};

/// Asking costs some Python, so a task that could not get on rests for this long.
const REST: Duration = Duration::from_millis(20);

static TASKS: GilCell<Vec<Weak<Task>>> = GilCell::new(Vec::new());

/// A new task.
pub fn enlist(py: Python, size: Size, winners: Winners) -> Arc<Task> {
    let task = Arc::new(Task::new(size, winners));
    TASKS.with(py, |tasks| {
        tasks.retain(|task| task.strong_count() > 0);
        tasks.push(Arc::downgrade(&task));
    });
    task
}

/// What is left for the call to do.
pub enum Turn {
    Launch,
    /// Launch while this lives.
    TimeLaunch(LaunchTimer),
    /// Choose its config again, since the task has ended.
    Choose,
    /// The same, and start the search within this slice.
    Start(Slice),
}

enum Need {
    Timing,
    Start,
    Slice(Arc<Gate>, u64),
}

/// Counts a call, and gives the task a slice if it is due one. `device` gives the call's
/// `tunewright._triton.devices.CallDevice`.
pub fn attend<'py>(
    py: Python<'py>,
    task: &Arc<Task>,
    device: impl FnOnce() -> PyResult<Bound<'py, PyAny>>,
) -> PyResult<Turn> {
    let now = Instant::now();
    let Some(mut progress) = task.progress() else {
        return Ok(Turn::Choose);
    };
    progress.demand.add_call(now);
    let need = match &progress.phase {
        Phase::Ended(_) | Phase::Done | Phase::Failed => return Ok(Turn::Choose),
        _ if now < progress.rests_until || !progress.demand.is_repeated() => None,
        _ if tuning::is_tuning() => None,
        Phase::Running { gate, free, .. } => {
            (gate.is_awaited() && slice::is_due()).then(|| Need::Slice(gate.clone(), *free))
        }
        Phase::Waiting if tuning::is_out_of_time() => return Ok(Turn::Choose),
        Phase::Waiting if progress.demand.milliseconds.is_none() => Some(Need::Timing),
        Phase::Waiting => slice::is_due().then_some(Need::Start),
    };
    drop(progress);
    let Some(need) = need else {
        return Ok(Turn::Launch);
    };
    let turn = match need {
        Need::Start if !goes_first(py, task) => None,
        need => {
            let turn = meet(need, task, &device()?)?;
            count_refusals(task, turn.is_none());
            turn
        }
    };
    if let (None, Some(mut progress)) = (&turn, task.progress()) {
        progress.rests_until = progress.rests_until.max(Instant::now() + REST);
    }
    Ok(turn.unwrap_or(Turn::Launch))
}

fn count_refusals(task: &Task, is_refused: bool) {
    let Some(mut progress) = task.progress() else {
        return;
    };
    progress.refusals = u32::from(is_refused) * progress.refusals.saturating_add(1);
    // A search that is under way is ended by its supervisor.
    if progress.refusals >= MAX_REFUSALS && matches!(progress.phase, Phase::Waiting) {
        drop(progress);
        task.put_off();
    }
}

/// One search runs at a time, so that only one holds memory.
fn goes_first(py: Python, task: &Arc<Task>) -> bool {
    let tasks = TASKS.with(py, |all| Vec::from_iter(all.iter().flat_map(Weak::upgrade)));
    let (now, own) = (Instant::now(), task.progress().map(|it| it.demand.clone()));
    let is_ahead = |other: &Arc<Task>| {
        let (other, own) = (other.progress()?, own.as_ref()?);
        Some(match other.phase {
            Phase::Running { .. } => true,
            Phase::Waiting => other.rests_until < now + REST && other.demand.goes_before(own, now),
            _ => false,
        })
    };
    !tasks.iter().any(|other| is_ahead(other) == Some(true))
}

/// `None` if this is not the moment.
fn meet(need: Need, task: &Arc<Task>, device: &Bound<PyAny>) -> PyResult<Option<Turn>> {
    let py = device.py();
    let gpu: Option<Py<Gpu>> = device.getattr("gpu")?.extract()?;
    let gpu = gpu.as_ref().map(Py::get);
    // A profile should show the program alone, and times under a profiler are not its own.
    let is_profiled = gpu.is_some_and(|gpu| gpu.identity.timed_under.is_some());
    if is_profiled || slice::is_capturing() || device.call_method0("is_capturing")?.is_truthy()? {
        return Ok(None);
    }
    let share = share(py)?;
    let begin = || {
        if gpu.is_none() {
            device.call_method0("synchronize")?;
        }
        PyResult::Ok(py.detach(|| Slice::on(gpu, share)))
    };
    Ok(match need {
        Need::Timing => LaunchTimer::start(task, gpu).map(Turn::TimeLaunch),
        Need::Start => begin()?.map(Turn::Start),
        Need::Slice(gate, free) => begin()?.map(|slice| {
            py.detach(|| {
                // The search takes a quarter at most, so it is the program that has grown.
                if gpu.is_some_and(|gpu| gpu.free_memory() < free / 2) {
                    gate.cancel();
                }
                task.open(&gate);
                gpu.map(Gpu::is_idle)
            });
            if let Some(mut progress) = task.progress() {
                progress.time += slice.elapsed();
            }
            Turn::Launch
        }),
    })
}

/// Times one of the program's own launches, and holds nothing up for that.
pub struct LaunchTimer {
    task: Arc<Task>,
    began: Instant,
    events: Option<[Event; 2]>,
}

impl LaunchTimer {
    /// `None` if an earlier one's launch is still to be read, which this then tries.
    fn start(task: &Arc<Task>, gpu: Option<&Gpu>) -> Option<Self> {
        let mut progress = task.progress()?;
        if let Some([began, ended]) = &progress.launch {
            if !matches!(ended.is_reached_within(Duration::ZERO), Ok(false)) {
                progress.demand.milliseconds = ended.milliseconds_since(began).ok().or(Some(0.0));
                progress.launch = None;
            }
            return None;
        }
        let events = |gpu: &Gpu| {
            let [began, ended] = [(); 2].map(|()| Event::new(&gpu.stream).ok());
            Some([began.filter(|it| it.record().is_ok())?, ended?])
        };
        Some(Self {
            task: task.clone(),
            events: gpu.and_then(events),
            began: Instant::now(),
        })
    }
}

impl Drop for LaunchTimer {
    fn drop(&mut self) {
        if let Some(mut progress) = self.task.progress() {
            progress.launch = (self.events.take()).filter(|[_, ended]| ended.record().is_ok());
            if progress.launch.is_none() {
                progress.demand.milliseconds = Some(self.began.elapsed().as_secs_f64() * 1e3);
            }
        }
    }
}

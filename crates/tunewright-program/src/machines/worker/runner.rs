//! A worker's device, and running a command while nothing else uses that.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGHUP, SIGINT, SIGKILL, SIGTERM};
use tunewright_cuda::{Identity, other_use_after};
use tunewright_engine::host::cpu_identity;
use tunewright_engine::lock::DeviceLock;
use tunewright_engine::store::digest_file;

use super::blob_cache::BlobCache;
use crate::child::{ChildCommand, Children, End, Finished};
use crate::machines::WorkerDevice;
use crate::machines::protocol::{RemoteCommand, WorkerRole, WorkerSetup};

const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

/// The driver may go on listing a command's own processes for this long after they have ended.
const LINGERING: Duration = Duration::from_secs(2);

/// Whoever ends a whole job may reach the command this much sooner than the worker.
const SIGNAL_LAG: Duration = Duration::from_millis(200);

pub struct DeviceRunner {
    pub device: WorkerDevice,
    pub gpus: usize,
    /// What names the device's GPU to a command.
    visible: Option<OsString>,
    setup: WorkerSetup,
    children: Children,
}

impl DeviceRunner {
    pub fn open(setup: WorkerSetup) -> io::Result<Self> {
        let gpus = match setup.role {
            WorkerRole::Build | WorkerRole::Cpu => Vec::new(),
            WorkerRole::Gpu(_) | WorkerRole::Any => Identity::any().map_err(io::Error::other)?,
        };
        let number = match setup.role {
            WorkerRole::Gpu(number) if number >= gpus.len() => {
                let count = gpus.len();
                let lack = format!("there is no GPU {number}: the worker sees {count}");
                return Err(io::Error::other(lack));
            }
            WorkerRole::Gpu(number) => number,
            _ => 0,
        };
        let digest = |name: &String| {
            let contents = which::which(name)
                .ok()
                .and_then(|path| digest_file(&path).ok());
            (name.clone(), contents.unwrap_or_default())
        };
        let inherited = std::env::var(VISIBLE).ok();
        let listed = inherited
            .as_ref()
            .and_then(|list| list.split(',').nth(number));
        let visible = listed.map_or_else(|| number.to_string(), str::to_owned);
        Ok(Self {
            device: WorkerDevice {
                gpu: gpus.get(number).cloned(),
                cpu: cpu_identity(),
                programs: setup.programs.iter().map(digest).collect(),
            },
            gpus: gpus.len(),
            visible: gpus.get(number).map(|_| visible.into()),
            setup,
            children: Children::default(),
        })
    }

    /// The inner error says who kept the device for too long.
    pub fn run(
        &self,
        order: &RemoteCommand,
        blobs: &mut BlobCache,
        is_called_off: &dyn Fn() -> bool,
        waiting: &dyn Fn(String),
    ) -> io::Result<Result<Finished, String>> {
        let give_up = |why: String| {
            let stopped = Finished::new(End::Stopped, String::new());
            Ok(is_called_off().then_some(stopped).ok_or(why))
        };
        let Some(_lock) = self.lock_device(order, is_called_off) else {
            return give_up("another tuning run keeps the device".to_owned());
        };
        let began = Instant::now();
        loop {
            let asked = Instant::now();
            if let Some(why) = self.use_after(LINGERING.min(self.setup.busy_wait), is_called_off) {
                waiting(why);
                let left = self.setup.busy_wait.saturating_sub(asked.elapsed());
                if let Some(why) = self.use_after(left, is_called_off) {
                    return give_up(why);
                }
            }
            blobs.lay_out(order)?;
            let finished = self.launch(order, blobs, is_called_off)?;
            // Someone who came during the command has spoilt its time, or caused its failure.
            match self.use_after(LINGERING, is_called_off) {
                None => return Ok(Ok(finished)),
                Some(why) if is_called_off() => return give_up(why),
                Some(why) if began.elapsed() > self.longest_wait(order) => return give_up(why),
                Some(_) => {}
            }
        }
    }

    /// Whoever has the lock may be waiting for the device too, and then runs a command like ours.
    fn longest_wait(&self, order: &RemoteCommand) -> Duration {
        (self.setup.busy_wait + LINGERING).saturating_add(order.timeout)
    }

    /// Builds share the CPU with each other, but not with a measurement on it.
    fn lock_device(
        &self,
        order: &RemoteCommand,
        is_called_off: &dyn Fn() -> bool,
    ) -> Option<DeviceLock> {
        let gpu = self.device.gpu.as_ref();
        let device = gpu.map_or(["cpu", &self.setup.machine], |gpu| ["gpu", &gpu.uuid]);
        let limit = self
            .longest_wait(order)
            .max(crate::CommandStep::DEFAULT_TIMEOUT);
        let keeps_waiting = |waited| waited < limit && !is_called_off();
        DeviceLock::reserve(&device, self.setup.role == WorkerRole::Build, keeps_waiting)
    }

    /// Who still uses the GPU after `patience`, if anyone does.
    fn use_after(&self, patience: Duration, is_called_off: &dyn Fn() -> bool) -> Option<String> {
        let gpu = self
            .device
            .gpu
            .as_ref()
            .filter(|_| !self.setup.ignore_busy)?;
        other_use_after(&gpu.uuid, 0, patience, is_called_off)
    }

    fn launch(
        &self,
        order: &RemoteCommand,
        blobs: &BlobCache,
        is_called_off: &dyn Fn() -> bool,
    ) -> io::Result<Finished> {
        let given = order.variables.iter();
        let given = given.map(|(name, value)| (&**name, value.as_ref().map(OsStr::new)));
        let visible = self.visible.iter().map(|gpu| (VISIBLE, Some(&**gpu)));
        let folder = blobs.root().join(&order.folder);
        let [stdin, stdout] =
            [&order.stdin, &order.stdout].map(|name| Some(blobs.root().join(name.as_ref()?)));
        let shared = ChildCommand {
            variables: &given.chain(visible).collect::<Vec<_>>(),
            stdin: stdin.as_deref(),
            stdout: stdout.as_deref(),
            measures_memory: order.measures_memory,
            ..ChildCommand::new(&[], &folder, order.timeout)
        };
        let finished = order.words.run(&shared, |launch, may_stop| {
            self.children.run(launch, || may_stop && is_called_off())
        })?;
        if let End::Exited(status, _) = finished.end
            && matches!(status.signal(), Some(SIGHUP | SIGINT | SIGKILL | SIGTERM))
        {
            std::thread::sleep(SIGNAL_LAG);
        }
        Ok(finished)
    }
}

//! Which machines measure, and how much patience they get.

use std::time::Duration;

/// With an empty list, candidates are measured by this process.
#[derive(Clone, Debug)]
pub struct Machines {
    pub list: Vec<Machine>,
    pub retry: Retry,
    /// Baselines that are this many percent apart cannot be compared.
    pub baseline_gap_percent: u32,
    /// Shows the user a line. It is called from several threads.
    pub tell: fn(&str),
}

impl Default for Machines {
    fn default() -> Self {
        Self {
            list: Vec::new(),
            retry: Retry::default(),
            baseline_gap_percent: 50,
            tell: |_| {},
        }
    }
}

#[derive(Clone, Debug)]
pub struct Machine {
    pub name: String,
    pub route: Transport,
    /// Numbered as its worker sees them. `None` is all of them, and with none it is the CPU.
    pub gpus: Option<Vec<usize>>,
    /// Measures even while another process uses the GPU.
    pub ignore_busy: bool,
}

/// How a machine's workers are started.
#[derive(Clone, Debug)]
pub enum Transport {
    /// By this command, which is complete.
    Command(Vec<String>),
    /// In actors of a Ray cluster, which may build too.
    Ray { address: String, builds: bool },
}

#[derive(Clone, Copy, Debug)]
pub struct Retry {
    /// How many connections may be made for one command.
    pub attempts: usize,
    /// The pause after a failure.
    pub cooldown: Duration,
    /// A worker that is silent for this long is lost.
    pub timeout: Duration,
    /// How long a device may stay in another's use.
    pub busy_wait: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 3,
            cooldown: Duration::from_secs(5),
            timeout: Duration::from_secs(60),
            busy_wait: Duration::from_secs(60),
        }
    }
}

//! A back end whose kernels are closures. Of its configs, the later is always the faster.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tempfile::TempDir;
use tunewright_core::check::Usage;
use tunewright_core::numerics::{Element, mix};
use tunewright_core::{PlanId, Space, Value};
use tunewright_engine::store::{Failure, FailureKind, Finding, Key, Store};
use tunewright_engine::{
    Baseline, Candidate, Context, Facts, Fault, Job, Metric, Mode, Query, Source, TuneError,
};
use tunewright_kernel::*;

use crate::host::Memory;

pub const NOTHING: Usage = Usage {
    read: false,
    written: false,
    steers: false,
    ..Usage::UNKNOWN
};
pub const READ: Usage = Usage {
    read: true,
    ..NOTHING
};
pub const WRITTEN: Usage = Usage {
    written: true,
    working_precision: Some(23),
    ..NOTHING
};
pub const UPDATED: Usage = Usage {
    read: true,
    ..WRITTEN
};
pub const SUM: Usage = Usage {
    is_sum: true,
    sum_precision: Some(23),
    ..WRITTEN
};

/// About normally distributed.
pub fn normal(count: usize, seed: u64) -> Vec<f32> {
    let uniform = |place: usize| (mix(seed, place as u64) >> 40) as f32 / (1 << 24) as f32;
    let draw = |place: usize| (0..12).map(|k| uniform(12 * place + k)).sum::<f32>() - 6.0;
    (0..count).map(draw).collect()
}

/// To the nearest bfloat16.
pub fn narrow(value: f32) -> f32 {
    let bits = value.to_bits();
    f32::from_bits(bits.saturating_add(0x7fff + (bits >> 16 & 1)) & 0xffff_0000)
}

/// Adds up in `lanes` partial sums, as a block of that size does.
pub fn sum(lanes: usize, terms: impl Iterator<Item = f32>) -> f32 {
    let mut partial = vec![0.0; lanes];
    terms
        .enumerate()
        .for_each(|(place, term)| partial[place % lanes] += term);
    partial.iter().sum()
}

#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub block: usize,
    pub warps: usize,
    place: usize,
}

/// One launch. Tensors go by their position.
pub struct Run<'a> {
    pub block: usize,
    pub warps: usize,
    /// Counts the launches.
    pub number: u64,
    bytes: &'a mut [u8],
    tensors: Vec<(u64, Element)>,
}

impl Run<'_> {
    pub fn load(&self, tensor: usize, index: usize) -> f32 {
        let (address, element) = self.tensors[tensor];
        element.value(element.read(&self.bytes[address as usize..], index)) as f32
    }

    pub fn store(&mut self, tensor: usize, index: usize, value: f32) {
        let (address, element) = self.tensors[tensor];
        let bits = match element.name {
            "float32" => value.to_bits().into(),
            "bfloat16" => u64::from(narrow(value).to_bits() >> 16),
            _ => value as i64 as u64,
        };
        element.write(&mut self.bytes[address as usize..], index, bits);
    }
}

type Body = Box<dyn Fn(&mut Run) + Sync>;
type Describe = Box<dyn Fn(Config, &mut Description) + Sync>;

pub struct Fake {
    pub arguments: Vec<Argument>,
    pub settings: CheckSettings,
    pub hint: SettingsHint,
    pub call: Call,
    pub mode: Mode,
    pub launches: AtomicU64,
    /// Whether a config compiles.
    pub builds: fn(Config) -> bool,
    /// Writes the last tensor.
    pub reference: Option<Body>,
    configs: Vec<Config>,
    usages: Vec<Usage>,
    body: Body,
    describe: Describe,
    memory: Memory,
    places: Mutex<Vec<u64>>,
}

pub struct Tuned {
    /// Of the config that serves.
    pub block: usize,
    pub source: Source,
    pub finding: Finding,
    pub warning: String,
}

impl Tuned {
    pub fn failures(&self) -> Vec<Option<FailureKind>> {
        let trials = self.finding.trials.iter();
        trials
            .map(|trial| Some(trial.failure.as_ref()?.kind))
            .collect()
    }

    pub fn last_line(&self) -> &str {
        self.warning.lines().last().unwrap_or_default()
    }
}

impl Fake {
    pub fn new(blocks: &[usize], body: impl Fn(&mut Run) + Sync + 'static) -> Self {
        let config = |(place, &block)| Config {
            block,
            warps: 4,
            place,
        };
        Self {
            arguments: Vec::new(),
            settings: CheckSettings::default(),
            hint: SettingsHint::default(),
            call: Call::default(),
            mode: Mode::Tune,
            launches: AtomicU64::new(0),
            builds: |_| true,
            reference: None,
            configs: blocks.iter().enumerate().map(config).collect(),
            usages: Vec::new(),
            body: Box::new(body),
            describe: Box::new(|_, _| ()),
            memory: Memory::default(),
            places: Mutex::default(),
        }
    }

    /// Adds a tensor. `values` are repeated to fill it.
    pub fn with(
        mut self,
        (name, dtype): (&str, &str),
        shape: &[usize],
        values: &[f32],
        usage: Usage,
    ) -> Self {
        let (element, count) = (
            Element::named(dtype).unwrap(),
            shape.iter().product::<usize>(),
        );
        let span = self.memory.allocate((count * element.bytes) as u64);
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() as u64;
        self.arguments.push(Argument {
            name: name.to_owned(),
            parameter: Some(name.to_owned()),
            span,
            storage: span,
            element,
            axes: (0..shape.len())
                .map(|axis| (shape[axis] as u64, stride(axis)))
                .collect(),
            movable: true,
            ignored: false,
            zeroed: false,
            is_digest: false,
            values: Values::Any,
        });
        self.call
            .shapes
            .push(shape.iter().map(|&size| size as u64).collect());
        self.usages.push(usage);
        self.places.get_mut().unwrap().push(span.address);
        let tensor = self.usages.len() - 1;
        self.run(self.configs[0], &|run| {
            (0..count).for_each(|index| run.store(tensor, index, values[index % values.len()]));
        });
        self
    }

    pub fn described(self, describe: impl Fn(Config, &mut Description) + Sync + 'static) -> Self {
        let describe = Box::new(describe);
        Self { describe, ..self }
    }

    /// Each config starts so many programs.
    pub fn on_grid(self, programs: impl Fn(usize) -> usize + Sync + 'static) -> Self {
        self.described(move |config, it| it.grid = Some([programs(config.block) as u64, 1, 1]))
    }

    pub fn with_warps(mut self, place: usize, warps: usize) -> Self {
        self.configs[place].warps = warps;
        self
    }

    fn run(&self, config: Config, body: &dyn Fn(&mut Run)) {
        let places = self.places.lock().unwrap().clone();
        body(&mut Run {
            block: config.block,
            warps: config.warps,
            number: self.launches.load(Relaxed),
            bytes: &mut self.memory.bytes(),
            tensors: places
                .into_iter()
                .zip(self.arguments.iter().map(|a| a.element))
                .collect(),
        });
    }

    pub fn space(&self) -> Space {
        let plan = |config: &Config| {
            let values = [("BLOCK", config.block), ("num_warps", config.warps)];
            let values = values.map(|(name, value)| (name.to_owned(), Value::Int(value as i64)));
            (
                PlanId::Name(format!("{config:?}")),
                values.into_iter().collect(),
            )
        };
        Space::list("configs", self.configs.iter().map(plan).collect()).unwrap()
    }

    /// With an empty store.
    pub fn tune(&self) -> Tuned {
        self.serve(&TempDir::new().unwrap(), &mut Winners::default())
            .unwrap()
    }

    /// It also checks that the caller's memory is left as it was.
    pub fn serve(&self, store: &TempDir, winners: &mut Winners) -> Result<Tuned, TuneError> {
        let (space, before) = (self.space(), self.memory.bytes().clone());
        let given = self.arguments.iter().map(|a| a.span.end()).max().unwrap() as usize;
        let job = Job {
            baseline: Baseline::FirstThatWorks,
            ..Job::new(
                Query::new(
                    Key::default(),
                    &space,
                    Store::at(store.path().join("store")),
                ),
                Metric::Exact,
            )
        };
        let call = Call {
            options: vec!["num_warps".to_owned()],
            ..self.call.clone()
        };
        let settings = CheckSettings {
            has_reference: self.reference.is_some(),
            ..self.settings
        };
        let builder = KernelBuilder::new(self);
        let mut bench = KernelBench::new(&builder, settings, Method::ByBackend, None);
        let served = serve(
            (job, self.mode),
            &mut bench,
            (&call, winners, &self.hint),
            &mut |_| (),
        );
        let mut warnings = bench.close();
        if let Ok(served) = &served {
            let searched = (served.finding.as_ref()).filter(|_| served.source == Source::Search);
            let rejections = searched.and_then(Rejections::in_search);
            let all = rejections.iter().chain(&served.gave_way);
            warnings.extend(all.map(|it| it.text(&self.hint, Length::Warning)));
        }
        let warning = warnings.join("\n");
        assert!(
            self.memory.bytes()[..given] == before[..given],
            "tuning left a trace"
        );
        served.map(|served| Tuned {
            block: self.configs[served.path[0]].block,
            source: served.source,
            finding: served.finding.unwrap_or_default(),
            warning,
        })
    }
}

impl KernelBackend for Fake {
    type Compiled = Config;
    type Bound = Config;

    fn compile(&self, candidate: &Candidate, _: &Context) -> (Result<Config, Fault>, Facts) {
        let config = Some(self.configs[candidate.path[0]]).filter(|config| (self.builds)(*config));
        let failure = Failure::new(FailureKind::OutOfResources, "it is too large");
        (config.ok_or(failure.into()), Facts::default())
    }

    fn describe(&self, config: &Config) -> Result<Description, Fault> {
        let mut description = Description::of_usages(self.usages.clone());
        (self.describe)(*config, &mut description);
        Ok(description)
    }

    fn arguments(&self, _: &Description) -> Result<Vec<Argument>, Fault> {
        Ok(self.arguments.clone())
    }

    fn open_device(&self, _: &[Argument], _: u64) -> Result<Box<dyn KernelDevice + '_>, Fault> {
        let device = tunewright_kernel::HostDevice::new(&self.memory, || Ok(0.0));
        Ok(Box::new(device))
    }

    fn use_copies(&self, copies: Vec<Option<ArgumentCopy>>) -> Result<(), Fault> {
        let place = |(copy, argument): (Option<ArgumentCopy>, &Argument)| {
            copy.map_or(argument.span.address, |copy| {
                copy.span.address + copy.offset
            })
        };
        *self.places.lock().unwrap() = copies.into_iter().zip(&self.arguments).map(place).collect();
        Ok(())
    }

    fn bind(&self, config: &Config) -> Result<Config, Fault> {
        Ok(*config)
    }

    fn launch(&self, config: &Config) -> Result<(), Fault> {
        self.launches.fetch_add(1, Relaxed);
        self.run(*config, &self.body);
        Ok(())
    }

    fn time(&self, config: &Config) -> Result<f64, Fault> {
        Ok(1.0 / (1 + config.place) as f64)
    }

    fn variant(&self, config: &Config, number: usize) -> Option<Result<Config, Fault>> {
        let warps = [2, 8].get(number)?;
        Some(Ok(Config {
            warps: *warps,
            ..*config
        }))
    }

    fn write_reference(&self) -> Result<Vec<usize>, Fault> {
        self.run(self.configs[0], self.reference.as_ref().unwrap());
        Ok(vec![self.arguments.len() - 1])
    }
}

/// The sum of each of 8 rows, of which the config leaves out the last `lost` terms.
pub fn row_sums(blocks: &[usize], x: &[f32], width: usize, lost: fn(&Run, usize) -> usize) -> Fake {
    let kernel = move |run: &mut Run| {
        for row in 0..8 {
            let terms = (0..width - lost(run, width)).map(|at| run.load(0, row * width + at));
            run.store(1, row, sum(run.block, terms));
        }
    };
    let mut fake = Fake::new(blocks, kernel)
        .with(("x", "float32"), &[8, width], x, READ)
        .with(("out", "float32"), &[8], &[0.0], SUM);
    fake.call.integers.push(width as i128);
    fake
}

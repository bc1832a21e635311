//! The keys of a tune file, and their JSON Schema. The parser takes its lists of keys from here.

#![expect(
    dead_code,
    reason = "the parser reads TOML with its places, and needs only the schemas"
)]

use std::collections::BTreeMap;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde_json::Value;
use tunewright_core::numerics::Element;
use tunewright_core::strategy::{NodeValue, Settings, StrategyKind};
use tunewright_program::compare::Format;
use tunewright_program::{Estimate as Screening, Resource};

/// These are far above what any search could make use of.
pub const MAX_CONSTRAINTS: usize = 10_000;
pub const MAX_PARAMETERS: usize = 10_000;
pub const MAX_VALUES: usize = 100_000;

pub const NUMERICS: [&str; 3] = ["exact", "close", "unchecked"];

/// The keys that belong above the first section.
pub const TOP_KEYS: [&str; 3] = ["name", "inputs", "constraints"];

pub fn of<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft07().with(|it| it.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>()
}

pub fn keys<T: JsonSchema>() -> Vec<String> {
    let properties = of::<T>().remove("properties").unwrap_or_default();
    properties
        .as_object()
        .into_iter()
        .flat_map(|it| it.keys().cloned())
        .collect()
}

fn names<T>(choices: &[(T, &str)]) -> Value {
    choices.iter().map(|(_, name)| *name).collect()
}

/// What to vary, how to build, run and check a candidate, and how long to search.
#[derive(JsonSchema)]
#[schemars(title = "tunewright tune file", deny_unknown_fields)]
#[schemars(extend("required" = [], "anyOf" = [{"required": ["build"]}, {"required": ["run"]}]))]
pub struct FileKeys {
    /// Names the stored winner. The default is the file's name, less its extension.
    name: String,
    /// Files and folders whose contents the winner depends on.
    inputs: Vec<String>,
    /// Python expressions over the parameters that a candidate must keep.
    #[schemars(length(max = MAX_CONSTRAINTS))]
    constraints: Vec<String>,
    /// Each parameter's values. The first is the baseline. Left out, the choices are the compiler's
    /// own decision points.
    #[schemars(extend("minProperties" = 1, "maxProperties" = MAX_PARAMETERS))]
    #[schemars(extend("propertyNames" = {"not": {"const": "dir"}}))]
    parameters: BTreeMap<String, Values>,
    /// The values that run without tuning, where they are not the first.
    baseline: BTreeMap<String, Value>,
    /// Runs once, for what no choice affects. Later commands name its folder as {prepare.dir}.
    prepare: StepKeys,
    build: BuildKeys,
    estimate: EstimateKeys,
    /// Runs alone, once for each sample.
    run: RunKeys,
    metric: MetricKeys,
    check: CheckKeys,
    /// A candidate beyond one of these cannot win.
    limits: Vec<LimitKeys>,
    /// The inputs that one winner is to serve. The metric is their weighted geometric mean.
    workloads: Vec<WorkloadKeys>,
    search: SearchKeys,
    /// Where the run happens. Left out, it is this machine.
    #[schemars(length(min = 1))]
    machines: Vec<MachineKeys>,
    retry: RetryKeys,
}

#[derive(JsonSchema)]
#[schemars(untagged)]
enum Values {
    Listed(Listed),
    Described(Box<ParameterKeys>),
}

/// A value that is a list is several arguments.
#[derive(JsonSchema)]
#[schemars(extend("items" = {"type": ["string", "number", "boolean", "array"]}))]
struct Listed(#[schemars(length(min = 1, max = MAX_VALUES))] Vec<Value>);

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
#[schemars(extend("oneOf" = [{"required": ["values"]}, {"required": ["any_of"]}, {"required": ["from", "to"]}]))]
pub struct ParameterKeys {
    values: Listed,
    /// Flags that are each on or off. The parameter's placeholder stands for those that are on.
    any_of: Listed,
    /// The first value of a range.
    from: f64,
    /// Its last, if the steps meet it.
    to: f64,
    /// What is added each time. The default is 1.
    step: f64,
    /// What it is multiplied by each time.
    times: f64,
    /// A Python expression over other parameters. Where it is false, this one is not passed.
    when: String,
}

/// Any other key is a value, which commands name as {workload.KEY}.
#[derive(JsonSchema)]
#[schemars(extend("required" = []))]
struct WorkloadKeys {
    /// Its name in results. The default is its values.
    name: String,
    /// Its weight in the mean.
    #[schemars(extend("exclusiveMinimum" = 0, "default" = 1))]
    weight: f64,
}

/// The program and its arguments. No shell is used. {NAME} is a parameter's value, {dir} the
/// candidate's own folder, and {{ and }} are literal braces.
#[derive(JsonSchema)]
struct Words(#[schemars(length(min = 1))] Vec<String>);

/// One command, or a list of them that run in order.
#[derive(JsonSchema)]
#[schemars(untagged)]
enum Steps {
    One(Words),
    Several(#[schemars(length(min = 1))] Vec<Words>),
}

#[derive(JsonSchema)]
#[schemars(extend("type" = ["string", "array"], "minItems" = 1))]
struct OneOrMore(Vec<String>);

#[derive(JsonSchema)]
#[schemars(extend("type" = ["number", "string"], "exclusiveMinimum" = 0))]
#[schemars(extend("examples" = [90, "500ms", "1.5 min"]))]
struct Time(String);

#[derive(JsonSchema)]
#[schemars(extend("type" = ["number", "string"], "minimum" = 0))]
struct Pause(String);

/// For one execution. The default is 10 minutes.
#[derive(JsonSchema)]
struct Timeout(Time);

#[derive(JsonSchema)]
#[schemars(extend("minimum" = 1))]
struct Count(usize);

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["command"]))]
pub struct StepKeys {
    #[schemars(flatten)]
    step: CommandKeys,
}

#[derive(JsonSchema)]
struct CommandKeys {
    command: Steps,
    timeout: Timeout,
    /// Environment variables to set.
    #[schemars(extend("additionalProperties" = {"type": ["string", "number", "boolean"]}))]
    env: BTreeMap<String, Value>,
    /// The folder to run in. The default is the tune file's, which is {project.dir}.
    cwd: String,
}

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["command"]))]
pub struct RunKeys {
    #[schemars(flatten)]
    step: CommandKeys,
    /// A file to give it as standard input.
    stdin: String,
    /// Runs before each run, and is not timed.
    before: Steps,
    /// Runs after each run, however that ended, and is not timed.
    after: Steps,
}

/// Runs once for each candidate.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
#[schemars(extend("oneOf" = [
    {"required": ["command"]},
    {"required": ["compile_commands", "source"]},
    {"required": ["log", "pattern"]},
]))]
pub struct BuildKeys {
    #[schemars(flatten)]
    step: CommandKeys,
    /// A compilation database to take the command from.
    compile_commands: String,
    /// The file or output of that database's entry.
    source: String,
    /// A build log to take the command from.
    log: String,
    /// A regular expression for that log's line.
    pattern: String,
    /// Flags to drop from the command. * is any text.
    remove: Vec<String>,
    /// For each pattern, the argument or arguments that take its place.
    #[schemars(extend("additionalProperties" = {"type": ["string", "array"], "items": {"type": "string"}}))]
    replace: BTreeMap<String, Value>,
    /// Arguments to pass in any case.
    force: Vec<String>,
    /// The files by which two builds are the same. The default is all of {dir}.
    product: OneOrMore,
}

#[derive(JsonSchema)]
struct TextKeys {
    /// The file that the command writes. Of a list, the first that exists counts. Left out, it is
    /// standard output.
    file: OneOrMore,
    /// A path to the number in JSON, such as runs.0.ms or benchmarks[name=BM_sort].real_time.
    key: String,
    /// A regular expression whose first group is the number. The last match counts.
    pattern: String,
}

#[derive(JsonSchema)]
struct SourceKeys {
    #[schemars(flatten)]
    text: TextKeys,
    /// What the system measures of the last command, in seconds or bytes.
    #[schemars(extend("enum" = names(&Resource::ALL)))]
    measure: String,
    /// A file or folder whose bytes are counted.
    size_of: String,
    /// Whether the value has no noise, and is read once.
    exact: bool,
}

/// A number, a size or time with its unit, or a percentage of the baseline's value.
#[derive(JsonSchema)]
#[schemars(extend("type" = ["number", "string"], "examples" = ["110%", "64 MB", 0.5]))]
struct Bound(String);

#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[schemars(extend("required" = [], "anyOf" = [{"required": ["at_most"]}, {"required": ["at_least"]}]))]
pub struct LimitKeys {
    #[schemars(flatten)]
    source: SourceKeys,
    at_most: Bound,
    at_least: Bound,
}

/// A number that the build writes, which steers the search.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["file"]))]
pub struct EstimateKeys {
    #[schemars(flatten)]
    source: TextKeys,
    /// Whether higher is better.
    #[schemars(default)]
    maximize: bool,
    /// How many of the best by estimate are measured.
    #[schemars(extend("default" = Screening::DEFAULT_SHORTLIST))]
    shortlist: Count,
}

/// What to optimise. Left out, it is the wall time of the last command.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct MetricKeys {
    #[schemars(flatten)]
    source: SourceKeys,
    /// Whether higher is better.
    #[schemars(default)]
    maximize: bool,
}

/// What a candidate's output is held to.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields)]
#[schemars(extend("required" = [], "anyOf" = [{"required": ["file"]}, {"required": ["stdout"]}, {"required": ["command"]}]))]
pub struct CheckKeys {
    /// The file that is compared with the baseline's.
    file: String,
    /// Whether standard output is compared, in place of a file.
    stdout: bool,
    /// Regular expressions for lines that are not compared.
    #[schemars(extend("type" = ["string", "array"]))]
    ignore_lines: Vec<String>,
    /// How close it has to be. The default is TUNEWRIGHT_NUMERICS, or else close.
    #[schemars(extend("enum" = NUMERICS))]
    numerics: String,
    /// What the file holds. The default follows from its extension and dtype.
    #[schemars(extend("enum" = Format::NAMES))]
    format: String,
    /// The type of its numbers.
    #[schemars(extend("enum" = Vec::from_iter(Element::ALL.iter().map(|it| it.name))))]
    dtype: String,
    /// The relative tolerance.
    #[schemars(range(min = 0))]
    rtol: f64,
    /// The absolute tolerance.
    #[schemars(range(min = 0))]
    atol: f64,
    /// Checks a candidate's output, and exits with 0 if it is right.
    command: Words,
    timeout: Timeout,
}

/// The strategy and its budget.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct SearchKeys {
    /// How to pick candidates.
    #[schemars(extend("enum" = names(StrategyKind::ALL), "default" = "auto"))]
    strategy: String,
    /// The most candidates to try, the baseline and failures included.
    trials: Count,
    /// The budget for the whole run.
    time: Time,
    /// Designs to try first. A parameter that is left out has the baseline's value.
    #[schemars(extend("items" = {"type": "object", "additionalProperties": {
        "type": ["string", "number", "boolean", "array"],
    }}))]
    start: Vec<Value>,
    /// The search ends once a confirmed candidate's metric is this good. A time or size may have a unit.
    #[schemars(extend("type" = ["number", "string"], "examples" = [12.5, "250ms"]))]
    target: String,
    /// Whether the winner gets the baseline's value wherever that makes no measurable difference.
    #[schemars(extend("default" = true))]
    simplify: bool,
    /// Fixes the search's random choices.
    #[schemars(default)]
    seed: u64,
    /// Whether to learn from earlier runs of the same name.
    #[schemars(extend("default" = true))]
    prior: bool,
    /// Machines whose baselines are this many percent apart are not compared.
    #[schemars(extend("default" = 50))]
    baseline_gap_percent: Count,
    /// For greedy: the neighbours tried before it moves.
    #[schemars(extend("default" = Settings::default().neighbours))]
    neighbours: Count,
    /// For greedy: the fewest parameters in which a neighbour differs.
    #[schemars(extend("default" = Settings::default().least_distance))]
    least_distance: Count,
    /// For downsampled: the most plans tried at a point.
    #[schemars(range(min = 2), extend("default" = Settings::default().plans))]
    plans: usize,
    /// For mcts: what a node is worth, of the rewards below it.
    #[schemars(extend("enum" = names(NodeValue::ALL), "default" = "best"))]
    node_value: String,
}

/// One machine, or one Ray cluster.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = ["name"]))]
#[schemars(extend("oneOf" = [{"required": ["connect"]}, {"required": ["ray"]}]))]
pub struct MachineKeys {
    /// Its name in messages.
    name: String,
    /// A command prefix that reaches it, such as ssh and a host.
    connect: Words,
    /// How tunewright is started there.
    program: OneOrMore,
    /// The address of a running Ray cluster, or auto.
    ray: String,
    /// With ray: whether builds also run on the cluster.
    #[schemars(extend("default" = true))]
    builds: bool,
    /// The GPUs to measure on. An empty list is none.
    #[schemars(extend("uniqueItems" = true))]
    gpus: Vec<usize>,
    /// Whether to measure even where others use the device.
    #[schemars(default)]
    ignore_busy: bool,
}

/// What to do when a machine is lost or busy, or with no machines, when a command fails.
#[derive(JsonSchema)]
#[schemars(deny_unknown_fields, extend("required" = []))]
pub struct RetryKeys {
    /// How many connections may be made for one command.
    attempts: Count,
    /// The wait between attempts.
    cooldown: Pause,
    /// How long a machine may be silent.
    timeout: Time,
    /// How long to wait for a busy device.
    busy_wait: Pause,
}

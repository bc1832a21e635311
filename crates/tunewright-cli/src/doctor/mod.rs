//! `tunewright doctor`: what works on this machine, and the cure for what does not.

mod check;
mod machine;
mod python;
mod store;

use std::path::PathBuf;

use check::{Check, Status};

use crate::exit;
use crate::exit::Error;
use crate::show::columns::lined_up;
use crate::show::number::counted;
use crate::show::{json, terminal};

#[derive(Debug, clap::Args)]
#[command(args_override_self = true)]
pub struct DoctorArgs {
    /// The Python in which to try a kernel [default: the one running this, or python3]
    #[arg(long, value_name = "PROGRAM")]
    python: Option<PathBuf>,

    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(args: &DoctorArgs) -> Result<u8, Error> {
    let mut checks = vec![Status::Ok.of("tunewright", env!("CARGO_PKG_VERSION"))];
    checks.extend(machine::devices());
    checks.extend(machine::variables());
    checks.extend(python::checks(args.python.as_deref())?);
    checks.extend(store::checks());
    let is_well = checks.iter().all(|it| it.status != Status::Problem);
    terminal::print(&match args.json {
        true => json::list("checks", checks)?,
        false => text(&checks),
    })?;
    Ok(if is_well { exit::RESULT } else { exit::FAILED })
}

fn text(checks: &[Check]) -> String {
    let mut rows = Vec::new();
    for check in checks {
        let status = match check.status {
            Status::Ok => "ok",
            Status::Absent => "absent",
            Status::NotTried => "not tried",
            Status::Problem => "PROBLEM",
        };
        let topic = match check.topic {
            python::SANDBOX => "helper process",
            topic => topic,
        };
        rows.push([status, topic, &check.text].map(str::to_owned));
        let cure = |cure: &String| [String::new(), String::new(), format!("cure: {cure}")];
        rows.extend(check.cure.iter().map(cure));
    }
    let count = |status| checks.iter().filter(|it| it.status == status).count();
    let mut total = counted(count(Status::Problem), "problem");
    if count(Status::NotTried) > 0 {
        total += &format!("; {} not tried", counted(count(Status::NotTried), "check"));
    }
    format!("{}\n\n{total}", lined_up("", &rows))
}

//! The best policies for an influence diagram in a file, and what each variable is worth knowing first.
//!
//!     cargo run --release --example decide -- [FILE [variable=state ...]] [--json] [--svg PICTURE.svg]
//!
//! With no file, it asks whether to test for oil before drilling.

#[path = "shared/cli.rs"]
mod cli;

use std::io::{self, Write};
use std::process::ExitCode;

use cli::Result;
use gpm::{Error, Evidence, InputKind, Network, Strategy};

const USAGE: &str = "usage: decide [FILE [variable=state ...]] [--json] [--svg PICTURE.svg]";

gpm::model! {
    struct Wildcatter {
        oil: enum Oil { Dry, Wet, Soaking };
        echo: enum Echo { Silent, Diffuse, Open, Closed };
        decision test, drill: bool;

        oil = [0.5, 0.3, 0.2];
        echo <- test, oil = {
            (false, _) => Silent,
            (_, Dry) => [0, 0.6, 0.3, 0.1],
            (_, Wet) => [0, 0.3, 0.4, 0.3],
            (_, Soaking) => [0, 0.1, 0.4, 0.5],
        };
        drill <- test, echo;
        utility(test) as fee = { true => -10, false => 0 };
        utility(drill, oil) as payoff = { (false, _) => 0, (_, Dry) => -70, (_, Wet) => 50, (_, Soaking) => 200 };
    }
}

#[derive(Default)]
struct Arguments {
    file: Option<String>,
    findings: Vec<(String, String)>,
    picture: Option<String>,
    as_json: bool,
}

fn arguments() -> Result<Arguments> {
    let mut arguments = Arguments::default();
    let mut words = std::env::args_os().skip(1).map(|word| word.into_string().map_err(|_| "an argument is not UTF-8"));
    while let Some(word) = words.next().transpose()? {
        match word.as_str() {
            "--json" => arguments.as_json = true,
            "--svg" => arguments.picture = Some(words.next().ok_or(USAGE)??),
            _ if word.starts_with("--") => return Err(USAGE.into()),
            _ if arguments.file.is_none() => arguments.file = Some(word),
            _ => {
                let (variable, state) =
                    word.split_once('=').ok_or_else(|| format!("`{word}` is not variable=state\n{USAGE}"))?;
                arguments.findings.push((variable.to_owned(), state.to_owned()));
            }
        }
    }
    Ok(arguments)
}

/// A line for each variable that would be worth seeing before the first decision, the most valuable first.
fn worth_knowing(network: &Network, plan: &Strategy, seen: &Evidence) -> Result<String> {
    let Some(first) = plan.policies().next().map(|policy| policy.decision()) else { return Ok(String::new()) };
    let mut lines = Vec::new();
    for variable in network.variables() {
        match network.value_of_information(variable, &first, seen) {
            Ok(value) if value <= 1e-9 * plan.expected_utility.abs() => {}
            Ok(value) => lines.push((value, format!("\n{variable}: {}", value as f32))),
            // It comes after the decision.
            Err(Error::InvalidInput { kind: InputKind::WrongVariable, .. }) => {}
            Err(_) => lines.push((0.0, format!("\n{variable}: out of reach"))),
        }
    }
    lines.sort_by(|a, b| b.0.total_cmp(&a.0));
    let list: String = lines.into_iter().map(|(_, line)| line).collect();
    Ok(format!("worth seeing before `{first}`:{}", if list.is_empty() { " nothing" } else { &list }))
}

fn decide() -> Result<()> {
    let Arguments { file, findings, picture, as_json } = arguments()?;
    let network = file.map_or_else(|| Ok(Wildcatter::new().into()), Network::read)?;
    let seen = network.evidence(findings.iter().map(|(variable, state)| (variable.as_str(), state.as_str())))?;
    if let Some(path) = picture {
        let svg = network.structure().picture()?.observed(&seen)?.to_svg()?;
        std::fs::write(&path, svg).map_err(|error| format!("{path}: {error}"))?;
    }

    let plan = network.decide(&seen)?;
    let first_moves = plan.first_moves()?;
    let report = if as_json {
        let mut answer = serde_json::to_value(&plan)?;
        answer["first_moves"] = serde_json::to_value(&first_moves)?;
        answer.to_string()
    } else {
        format!("{plan}\n\n{first_moves}\n\n{}", worth_knowing(&network, &plan, &seen)?)
    };
    Ok(writeln!(io::stdout(), "{}", report.trim_end())?)
}

fn main() -> ExitCode {
    cli::report(decide())
}

//! Exact answers for a network in a file.
//!
//!     cargo run --release --example query -- FILE [variable=state ...] [--best K] [--json]

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use gpm::{Network, State};
use serde_json::{Map, Value, json};

const USAGE: &str = "usage: query FILE [variable=state ...] [--best K] [--json]";

/// Six decimals, unless those would hide the number.
fn figure(number: f64) -> String {
    if number != 0.0 && number.abs() < 1e-5 { format!("{number:.3e}") } else { format!("{number:.6}") }
}

/// Takes `--best K` out of the arguments.
fn take_best(words: &mut Vec<OsString>) -> Result<Option<usize>, String> {
    let Some(position) = words.iter().position(|word| word == "--best") else { return Ok(None) };
    let count = words.get(position + 1).and_then(|word| word.to_str()?.parse().ok());
    let count = count.ok_or_else(|| format!("`--best` needs a whole number of states to list\n{USAGE}"))?;
    words.drain(position..position + 2);
    Ok(Some(count))
}

fn scored(state: &State, ln_score: f64) -> Value {
    let assignment = state.iter().map(|(variable, state)| (variable.to_owned(), state.to_string().into()));
    json!({ "ln_score": ln_score, "assignment": assignment.collect::<Map<_, _>>() })
}

fn query() -> Result<String, Box<dyn Error>> {
    let (flags, mut words): (Vec<_>, Vec<_>) = std::env::args_os().skip(1).partition(|word| word == "--json");
    let count = take_best(&mut words)?;
    let (file, findings) = words.split_first().filter(|(file, _)| *file != "--help").ok_or(USAGE)?;
    let findings = findings.iter().map(|word| {
        let pair = word.to_str().and_then(|word| word.split_once('='));
        pair.ok_or_else(|| format!("`{}` is not variable=state\n{USAGE}", word.display()))
    });
    let findings: Vec<_> = findings.collect::<Result<_, _>>()?;

    let network = Network::read(file)?;
    let seen = network.evidence(findings)?;
    let (belief, best) = (network.marginals(&seen)?, network.map(&seen)?);
    let ln_evidence = match network.ln_partition(&seen) {
        Err(gpm::Error::Intractable { .. }) => None,
        ln_partition => Some(belief.ln_score() - ln_partition?),
    };
    let ranking = count.map(|count| network.best_states(&seen)?.top(count)).transpose()?;

    if flags.is_empty() {
        let ln_evidence = ln_evidence.map_or("unknown, since Z is out of reach".to_owned(), figure);
        let explanation = format!("most probable state (ln score {}): {}", figure(best.ln_score), best.state);
        let ranking = ranking.map(|ranking| format!("\n\n{ranking}")).unwrap_or_default();
        return Ok(format!("{belief}\n\nln P(evidence): {ln_evidence}\n{explanation}{ranking}"));
    }
    let marginals = belief.iter().map(|marginal| {
        (marginal.name().to_owned(), marginal.iter().map(|(state, p)| (state.to_string(), Value::from(p))).collect())
    });
    let mut answer = json!({
        "ln_score": belief.ln_score(),
        "ln_evidence": ln_evidence,
        "marginals": marginals.collect::<Map<_, _>>(),
        "map": scored(&best.state, best.ln_score),
    });
    if let Some(ranking) = ranking {
        answer["best"] = ranking.states.iter().map(|ranked| scored(&ranked.state, ranked.ln_score)).collect();
    }
    Ok(answer.to_string())
}

fn main() -> ExitCode {
    match query().and_then(|answer| Ok(writeln!(io::stdout(), "{answer}")?)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

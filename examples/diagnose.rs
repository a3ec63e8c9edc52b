//! The chest clinic of Lauritzen and Spiegelhalter (1988).
//!
//!     cargo run --release --example diagnose -- smoker=true xray=true

use std::process::ExitCode;

use gpm::prelude::*;

model! {
    /// Why is the patient short of breath?
    pub struct ChestClinic {
        asia, smoker: bool;
        tuberculosis, cancer, bronchitis, either: bool;
        xray, dyspnoea: bool;

        asia = 0.01;
        smoker = 0.5;
        tuberculosis <- asia = { true => 0.05, false => 0.01 };
        cancer <- smoker = { true => 0.1, false => 0.01 };
        bronchitis <- smoker = { true => 0.6, false => 0.3 };
        either <- tuberculosis, cancer = |tuberculosis, cancer| tuberculosis || cancer;
        xray <- either = { true => 0.98, false => 0.05 };
        dyspnoea <- either, bronchitis = {
            (true, true) => 0.9,
            (true, false) => 0.7,
            (false, true) => 0.8,
            (false, false) => 0.1,
        };

        assert independent(asia, smoker);
        assert !independent(asia, smoker | xray);
    }
}

fn diagnose(arguments: &[String]) -> Result<(), gpm::Error> {
    let seen = match arguments {
        [] => ChestClinic::evidence().asia(true).dyspnoea(true).xray(true),
        // A bare name means that it is true.
        _ => ChestClinic::parse_evidence(arguments.iter().map(|word| word.split_once('=').unwrap_or((word, "true"))))?,
    };
    let clinic = ChestClinic::new();
    let belief = clinic.marginals(&seen)?;
    println!("Given {seen}, which has probability {:.3e}:\n\n{belief}\n", clinic.ln_evidence(&seen)?.exp());
    println!("P(cancer) = {:.3}", belief.cancer()[true]);
    println!("Most probable explanation: {:?}", clinic.map(&seen)?.state);
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    diagnose(&arguments)
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

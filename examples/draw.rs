//! Draws a network's graph, moral graph, factor graph, junction tree and posterior, as SVG, DOT and Mermaid.
//!
//!     cargo run --release --example draw -- FOLDER [FILE [variable=state ...]]

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use gpm::prelude::*;

model! {
    struct Garden {
        sky: enum Sky { Clear, Cloudy, Storm };
        sprinkler, rain, wet: bool;

        sky = [0.5, 0.3, _];
        rain <- sky = { Clear => 0.05, Cloudy => 0.4, Storm => 0.95 };
        sprinkler <- sky = { Clear => 0.6, _ => 0.1 };
        wet <- sprinkler, rain = { (false, false) => 0.01, (true, true) => 0.99, _ => 0.9 };
    }
}

fn draw() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args_os().skip(1);
    let folder = PathBuf::from(arguments.next().unwrap_or_else(|| "target/pictures".into()));
    let (network, seen) = match arguments.next() {
        None => (Garden::new().into(), Garden::evidence().wet(true).into()),
        Some(file) => {
            let (network, words): (_, Vec<_>) =
                (Network::read(file)?, arguments.map(|word| word.to_string_lossy().into_owned()).collect());
            let pairs = words.iter().map(|word| word.split_once('=').ok_or(format!("`{word}` is not variable=state")));
            let seen = network.evidence(pairs.collect::<Result<Vec<_>, _>>()?)?;
            (network, seen)
        }
    };

    let structure = network.structure();
    let save = |name: &str, picture: gpm::Picture| -> Result<(), Box<dyn Error>> {
        let (picture, path) = (picture.observed(&seen)?, folder.join(name));
        std::fs::write(path.with_extension("dot"), picture.to_dot())?;
        std::fs::write(path.with_extension("mmd"), picture.to_mermaid())?;
        std::fs::write(path.with_extension("svg"), picture.to_svg()?)?;
        println!("wrote {}.svg, .dot and .mmd", path.display());
        Ok(())
    };
    std::fs::create_dir_all(&folder)?;
    save("graph", structure.picture()?)?;
    save("moral", structure.moral_graph().picture()?)?;
    save("factors", structure.factor_graph_picture())?;
    save("junction_tree", structure.junction_tree_picture()?)?;
    save("posterior", structure.picture()?.with_bars(&network.marginals(&seen)?)?)
}

fn main() -> ExitCode {
    draw().inspect_err(|error| eprintln!("error: {error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

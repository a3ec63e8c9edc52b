//! A car does not start, and its lights are dim. What may be wrong, what to check next, and which figures decide it?
//!
//!     cargo run --release --example explain [FOLDER]
//!
//! With a folder, it writes `tornado.svg` and `information.svg` there.

use std::error::Error;
use std::path::PathBuf;

use gpm::prelude::*;

model! {
    struct Car {
        old, flat_battery, bad_starter, no_fuel: bool;
        dim_lights, radio_works, gauge_empty, cranks, starts: bool;
        old = 0.3;
        no_fuel = 0.05;
        flat_battery <- old = [0.02, 0.1];
        bad_starter <- old = [0.01, 0.08];
        dim_lights <- flat_battery = [0.15, 0.9];
        radio_works <- flat_battery = [0.95, 0.3];
        gauge_empty <- no_fuel = [0.04, 0.97];
        cranks <- flat_battery, bad_starter = [[0.99, 0.05], [0.1, 0]];
        starts <- cranks, no_fuel = [[0, 0], [0.98, 0]];
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let car = Car::new();
    let seen = Car::evidence().starts(false).dim_lights(true);

    println!("What may be wrong?\n\n{}\n", car.best_states(&seen)?.top(4)?);
    println!("Why suspect the battery?\n\n{}\n", car.impact("flat_battery", &seen)?);

    let information = car.information("flat_battery", &seen)?;
    println!("What to check next?\n\n{information}\n");

    let sensitivity = car.sensitivity("flat_battery", true, &seen)?;
    println!("Which figures decide it?\n\n{sensitivity}\n");
    println!("How wrong would one have to be?\n\n{}", sensitivity.least_changes(0.5, 3)?);

    if let Some(folder) = std::env::args_os().nth(1).map(PathBuf::from) {
        std::fs::write(folder.join("tornado.svg"), sensitivity.tornado(8, 0.05)?.to_svg())?;
        std::fs::write(folder.join("information.svg"), information.picture()?.to_svg()?)?;
    }
    Ok(())
}

//! A made-up survey of a gym's members, as a spreadsheet might save it.

use gpm::rand::rngs::Xoshiro256PlusPlus;
use gpm::rand::{RngExt, SeedableRng};

/// It has a title, semicolons, decimal commas, gaps, a column of identifiers and a constant one.
pub fn text(members: usize) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut text = "Members' survey\n\nmember;year;age;region;plan;distance;visits;satisfaction;renews\n".to_owned();
    for member in 0..members {
        let age = random.random_range(18..75);
        let is_urban = random.random_bool(0.6);
        let is_annual = random.random_bool(if age < 35 { 0.2 } else { 0.7 });
        let distance = random.random_range(0.2..if is_urban { 8.0 } else { 20.0 });
        let visits =
            random.random_range(0..8) + if random.random_bool(if distance < 6.0 { 0.8 } else { 0.2 }) { 8 } else { 0 };
        let content = if visits < 8 { 0.25 } else { 0.75 };
        let satisfaction = usize::from(random.random_bool(content)) + usize::from(random.random_bool(content));
        let renews = random.random_bool([0.05, 0.3, 0.6][satisfaction] + if is_annual { 0.35 } else { 0.0 });

        let cells = [
            format!("M{member:04}"),
            "2024".to_owned(),
            if random.random_bool(0.03) { String::new() } else { age.to_string() },
            if is_urban { "town" } else { "country" }.to_owned(),
            if is_annual { "annual" } else { "monthly" }.to_owned(),
            format!("{distance:.1}").replace('.', ","),
            visits.to_string(),
            if random.random_bool(0.08) { "NA" } else { ["low", "medium", "high"][satisfaction] }.to_owned(),
            if renews { "yes" } else { "no" }.to_owned(),
        ];
        text += &(cells.join(";") + "\n");
    }
    text
}

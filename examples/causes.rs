//! Does smoking cause cancer, if a gene that nobody measured may cause both? And would this smoker have been spared?

use gpm::prelude::*;
use gpm::rand::SeedableRng;
use gpm::rand::rngs::Xoshiro256PlusPlus;

model! {
    /// What the analyst believes: a graph, with no numbers.
    struct Study {
        gene, smokes, tar, cancer: bool;
        smokes <- gene;
        tar <- smokes;
        cancer <- tar, gene;

        assert identifiable(cancer | do(smokes), hidden(gene));
        assert !identifiable(cancer | do(smokes), hidden(gene, tar));
    }

    /// How things are. The numbers are made up.
    struct Nature {
        gene, smokes, tar, cancer: bool;
        gene = 0.3;
        smokes <- gene = NoisyOr { leak: 0.2, gene: 0.75 };
        tar <- smokes = NoisyOr { leak: 0.1, smokes: 0.8 };
        cancer <- tar, gene = NoisyOr { leak: 0.02, tar: 0.2, gene: 0.4 };
    }
}

fn main() -> Result<(), gpm::Error> {
    let nature = Nature::new();
    let people = nature.samples(20_000, &Nature::evidence(), &mut Xoshiro256PlusPlus::seed_from_u64(1))?;
    let records = people.to_dataset()?.without(["gene"])?;

    let risk = |seen| nature.marginals(&seen).map(|belief| belief.cancer()[true]);
    let smoker = |smokes| Nature::evidence().smokes(smokes);
    let made_to = |smokes| Nature::evidence().smokes(Do(smokes));
    println!("Smokers have a risk that is higher by {:.4}.", risk(smoker(true))? - risk(smoker(false))?);
    println!("Smoking itself raises it by {:.4}.\n", risk(made_to(true))? - risk(made_to(false))?);

    let graph = Study::structure().hiding(["gene"])?;
    println!("Adjustment sets without the gene: {:?}", graph.adjustment_sets(&["smokes"], &["cancer"])?);
    println!("Front-door sets: {:?}", graph.front_door_sets(&["smokes"], &["cancer"])?);
    println!("{}\n", graph.identify(&["smokes"], &["cancer"])?.latex);

    println!("{}\n", Study::structure().effect("smokes", "cancer", &records)?);
    if let Err(refusal) = Study::structure().effect("smokes", "cancer", &records.without(["tar"])?) {
        println!("Without the tar, {refusal}.\n");
    }

    let had_not_smoked = nature.counterfactual(&smoker(true).cancer(true), &made_to(false))?;
    println!("A smoker with cancer would have been spared with probability {:.4}.", had_not_smoked.cancer()[false]);
    Ok(())
}

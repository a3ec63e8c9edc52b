//! States under rows that are integrated out.

use gpm::prelude::*;
use gpm::{Error, Likelihood};

use super::{assert_within, grid, joint_states, ln_urn, moments, probability, quick};

fn leaning(favourite: usize, states: usize) -> Vec<f64> {
    (0..states).map(|state| if state == favourite % states { 2.0 } else { 0.7 }).collect()
}

model! {
    struct Topics {
        size k, words;
        plate c in k { topic[c]: [f64; words]; topic[c] = Dirichlet { alpha: leaning(c, words) }; }
        plate d { mix[d]: [f64; k];  mix[d] = Dirichlet { alpha: leaning(1, k) };
                  plate n per d { z[d, n]: 0..k; z[d, n] = mix[d]; word[d, n]: 0..words; word[d, n] = topic[z[d, n]]; } }
    }
    struct Crowd {
        share: [f64; 2];  share = Dirichlet { alpha: 1 };
        plate r in 2 { plate c in 2 { says[r, c]: [f64; 2]; says[r, c] = Dirichlet { alpha: leaning(c, 2) }; } }
        plate i in 4 { truth[i]: 0..2; truth[i] = share; }
        plate n { given item[n]: 0..4;  given rater[n]: 0..2;  label[n]: 0..2;  label[n] = says[rater[n], truth[item[n]]]; }
    }
    struct Authors {
        plate a in 3 { mix[a]: [f64; 2]; mix[a] = Dirichlet { alpha: leaning(a, 2) }; }
        plate c in 2 { chance[c]: f64; chance[c] = Beta { a: 1.0 + 2.0 * c as f64, b: 1.5 }; }
        plate n {
            author[n]: 0..3;  author[n] = [0.5, 0.2, 0.3];
            z[n]: 0..2;       z[n] = mix[author[n]];
            used[n]: bool;    used[n] = chance[z[n]];
        }
    }
    struct Concentrated {
        strength: f64;  strength = Gamma { shape: 2, rate: 1 };
        mix: [f64; 2];  mix = Dirichlet { alpha: [strength, 1.0] };
        plate n { z[n]: 0..2; z[n] = mix; seen[n]: bool; seen[n] <- z[n] = |z| if z == 1 { 0.9 } else { 0.2 }; }
    }
}

#[test]
fn topics_have_their_posterior_whatever_the_number_of_vectors() -> Result<(), Error> {
    let documents = [0, 0, 2];
    let words = [0, 2, 2];
    for k in [2, 11, 20, 27] {
        let seen = Topics::evidence().word(vec![vec![0, 2], vec![], vec![2]]);
        let belief = Topics::new(TopicsSizes { k, words: 3 })?.marginals_with(quick(), &seen)?;
        let ln_weight = |z: &[usize]| {
            ln_urn(documents.into_iter().zip(z.iter().copied()), |_| leaning(1, k))
                + ln_urn(z.iter().copied().zip(words), |topic| leaning(topic, 3))
        };
        let all = joint_states(&[k; 3]);
        for (token, state) in [(0, 0), (1, 1), (1, k - 1), (2, k / 2)] {
            let expected = probability(&all, ln_weight, token, state);
            assert_within(belief.z().flat()[[token, state]], expected, &belief.quality, ("z", token * k + state), 0.2);
        }
        let total = leaning(1, k).iter().sum::<f64>();
        let shares = all.iter().map(|z| ((2.0 + f64::from(z[2] == 1)) / (total + 1.0), ln_weight(z)));
        assert_within(belief.mix().mean[[2, 1]], moments(shares).0, &belief.quality, ("mix", 2 * k + 1), 0.1);
        assert_within(belief.mix().mean[[1, 1]], 2.0 / total, &belief.quality, ("mix", k + 1), 0.1);
    }
    Ok(())
}

#[test]
fn an_item_may_have_the_same_row_twice_and_a_likelihood() -> Result<(), Error> {
    let item = [0, 0, 0, 0, 1, 1, 2, 2, 2, 3];
    let rater = [0, 0, 0, 1, 0, 1, 1, 1, 0, 1];
    let label = [1, 1, 0, 0, 0, 0, 1, 1, 0, 1];
    let hints = [[1.0, 1.0], [1.0, 4.0], [1.0, 1.0], [0.0, 1.0]];
    let seen = Crowd::evidence(item, rater).label(label).truth(Likelihood(hints));
    let belief = Crowd::new().marginals_with(quick().draws(20_000), &seen)?;
    let ln_weight = |truth: &[usize]| {
        let votes = (0..10).map(|n| (2 * rater[n] + truth[item[n]], label[n]));
        ln_urn(truth.iter().map(|&class| (0, class)), |_| vec![1.0; 2])
            + ln_urn(votes, |row| leaning(row, 2))
            + truth.iter().zip(hints).map(|(&class, hint)| f64::ln(hint[class])).sum::<f64>()
    };
    for item in 0..4 {
        let expected = probability(&joint_states(&[2; 4]), ln_weight, item, 1);
        assert_within(belief.truth()[[item, 1]], expected, &belief.quality, ("truth", 2 * item + 1), 0.1);
    }
    Ok(())
}

#[test]
fn a_hidden_author_picks_the_row_of_a_hidden_topic() -> Result<(), Error> {
    let used = [true, true, false];
    let seen = Authors::evidence().used(used).author([None, None, Some(1)]);
    let belief = Authors::new().marginals_with(quick().draws(20_000), &seen)?;
    let ln_weight = |states: &[usize]| {
        let (authors, z) = ([states[0], states[1], 1], &states[2..]);
        authors.iter().map(|&author| f64::ln([0.5, 0.2, 0.3][author])).sum::<f64>()
            + ln_urn(authors.into_iter().zip(z.iter().copied()), |author| leaning(author, 2))
            + ln_urn(z.iter().copied().zip(used.map(usize::from)), |topic| vec![1.5, 1.0 + 2.0 * topic as f64])
    };
    let all = joint_states(&[3, 3, 2, 2, 2]);
    assert_within(belief.author()[[0, 1]], probability(&all, ln_weight, 0, 1), &belief.quality, ("author", 1), 0.1);
    for n in 0..3 {
        assert_within(
            belief.z()[[n, 1]],
            probability(&all, ln_weight, 2 + n, 1),
            &belief.quality,
            ("z", 2 * n + 1),
            0.1,
        );
    }
    Ok(())
}

#[test]
fn the_prior_of_a_collapsed_row_may_be_hidden() -> Result<(), Error> {
    let seen = [true, true, true, false, true];
    let belief = Concentrated::new().marginals_with(quick(), &Concentrated::evidence().seen(seen))?;
    let all = joint_states(&[2; 5]);
    let ln_weight = |strength: f64, z: &[usize]| {
        let chance = |(&z, seen): (&usize, bool)| if seen { [0.2, 0.9][z] } else { [0.8, 0.1][z] };
        strength.ln() - strength
            + ln_urn(z.iter().map(|&z| (0, z)), |_| vec![strength, 1.0])
            + z.iter().zip(seen).map(chance).map(f64::ln).sum::<f64>()
    };
    let terms = grid(0.0, 20.0, 400).flat_map(|strength| all.iter().map(move |z| (strength, ln_weight(strength, z))));
    let (mean, deviation) = moments(terms);
    assert_within(belief.strength().mean, mean, &belief.quality, ("strength", 0), deviation);
    Ok(())
}

#[test]
fn a_large_leaf_is_predicted_and_not_tallied() -> Result<(), Error> {
    let words = 40_000;
    let seen = Topics::evidence().word(vec![vec![Some(5), Some(5), None]]);
    let model = Topics::new(TopicsSizes { k: 1, words })?;
    let belief = model.marginals_with(quick().draws(128).burn_in(1).max_r_hat(f64::INFINITY), &seen)?;
    assert!(belief.quality.standard_errors("word")?.is_empty());
    let row = belief.word().row(0);
    assert!(row[[0, 5]] == 1.0 && (row.row(2).sum() - 1.0).abs() < 1e-9);
    // The mean of 128 draws of a Gamma(2.7) has a deviation of 0.15.
    assert!((row[[2, 5]] * (0.7 * words as f64 + 3.3) - 2.7).abs() < 0.75);
    Ok(())
}

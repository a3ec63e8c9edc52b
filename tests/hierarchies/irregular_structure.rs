//! What the structure says of indices that are variables, and of ragged plates.

use gpm::Error;
use gpm::prelude::*;

model! {
    struct Radon {
        size m;
        mu, slope: f64;
        plate j in m { level[j]: f64; level[j] <- mu; }
        plate i { given county[i]: 0..m; y[i]: f64; y[i] <- level[county[i]], slope; }
        assert independent(y, mu | level);
        assert independent(mu, slope);
        assert !independent(y, mu);
        assert !independent(mu, slope | y);
    }

    struct Topics {
        size k;
        plate c in k { topic[c]: bool; }
        plate d { mix[d]: bool; plate n per d { z[d, n]: 0..k; word[d, n]: bool; z[d, n] <- mix[d]; word[d, n] <- topic[z[d, n]]; } }
        assert independent(word, mix | z);
        assert independent(mix, topic);
        assert !independent(mix, topic | word);
    }

    struct Votes {
        plate j in 100 { truth[j]: bool; }
        plate n { given item[n]: 0..100; label[n]: bool; label[n] <- truth[item[n]]; }
    }
}

#[test]
fn a_product_writes_an_index_in_its_place() {
    assert_eq!(
        Radon::structure().factorization(),
        "Pr(mu) Pr(slope) ∏ⱼ Pr(level[j]|mu) ∏ᵢ Pr(y[i]|county[i],level[county[i]],slope)"
    );
    assert!(Topics::structure().latex().contains(r"\text{topic}[z[d, n]]"));
}

#[test]
fn an_unrolled_element_depends_on_all_that_it_could_pick() -> Result<(), Error> {
    let mut parents: Vec<_> =
        Radon::structure().unroll([3, 2])?.parents("y[1]")?.into_iter().map(str::to_owned).collect();
    parents.sort_unstable();
    assert_eq!(parents, ["county[1]", "level[0]", "level[1]", "level[2]", "slope"]);
    let topics = Topics::structure().unroll([2, 2, 3])?;
    assert_eq!(topics.parents("word[1, 2]")?.len(), 3);
    Ok(())
}

#[test]
fn an_index_adds_no_parameters_however_long_its_plate_is() -> Result<(), Error> {
    assert_eq!(Votes::structure().size().free_parameters, 3);
    let unrolled = Votes::structure().unroll([100, 2])?;
    assert_eq!(unrolled.size().free_parameters, 3);
    assert!(unrolled.cost().largest_table > 1e29);
    Ok(())
}

#[test]
fn a_picture_labels_the_index_and_the_ragged_plate() -> Result<(), Error> {
    let dot = Topics::structure().picture()?.to_dot();
    assert!(dot.contains("n per d") && dot.matches("z[d, n]").count() == 2, "{dot}");
    Ok(())
}

//! `decision` and `utility` in `model!`, beside the rest of the language.

use gpm::prelude::*;

use crate::oracle::assert_close;

#[derive(Debug, Clone, Copy, PartialEq, Domain)]
enum Cover {
    None,
    Half,
    Full,
}

const PREMIUM: f64 = 3.0;

fn payout(fire: bool, cover: Cover) -> f64 {
    if fire { [-100.0, -50.0, 0.0][cover as usize] } else { 0.0 }
}

model! {
    pub struct Wildcatter {
        oil: enum Oil { Dry, Wet, Soaking };
        echo: enum Echo { Silent, Diffuse, Open, Closed };
        decision test, drill: bool;

        oil = [0.5, 0.3, 0.2];
        echo <- test, oil = { (false, _) => Silent, (_, Dry) => [0, 0.6, 0.3, 0.1],
                              (_, Wet) => [0, 0.3, 0.4, 0.3], (_, Soaking) => [0, 0.1, 0.4, 0.5] };
        drill <- test, echo;
        utility(test) = { true => -10, false => 0 };
        utility(drill, oil) as payoff = { (false, _) => 0, (_, Dry) => -70, (_, Wet) => 50, (_, Soaking) => 200 };
    }

    /// Arrays, a function, a constant, a given, features and a tie.
    struct Forms {
        given rural: bool;
        fire: bool;
        decision cover, spare: Cover;
        fire <- rural = [0.02, 0.2];
        utility(fire, cover) = payout;
        utility(cover) as premium = [0, -PREMIUM, if rural { -30 } else { -2.0 * PREMIUM }];
        utility(spare) as premium;
        utility(spare, fire) = LogLinear(|spare, fire| [f64::from(spare == Cover::Half), f64::from(fire)]) { weights: [4.0, -1.0] };
    }

    /// The keywords are still names.
    struct Keywords {
        decision, utility: bool;
        decision act: bool;
        decision = 0.25;
        utility <- decision = [0.5, 1];
        act <- utility;
        utility(act, decision) = [[1, 0], [0, 2]];
    }

    /// A reading, a hidden real behind it, and a price that is chosen at run time.
    struct Clinic {
        given price: f64;
        ill: bool;
        level, reading: f64;
        decision treat: bool;
        ill = 0.1;
        level <- ill = Normal { mean: [0, 2], cov: 0.5 };
        reading <- level = Normal { mean: 0, weights: 1, cov: 0.5 };
        treat <- reading;
        utility(ill, treat) = { (true, false) => -100, _ => 0 };
        utility(treat, price) = |treat, price| if treat { -price } else { 0 };
    }

    /// What is learned stays a diagram, and a utility follows its param.
    struct Shop {
        param share: Probability;
        decision advertise: bool;
        buys, returns: bool;
        buys <- advertise;
        returns = share;
        utility(buys, advertise) = |buys, advertise| 10.0 * (1.0 - share) * f64::from(buys) - f64::from(advertise);
    }

    /// A level that is seen, a discount, and a size.
    struct Stock {
        size levels;
        plate t {
            stock[t]: 0..levels;
            decision sell[t]: bool;
            stock[0] = 0;
            stock[t] <- stock[t - 1], sell[t - 1] = |stock, sold| if sold { 0 } else { (stock + 1).min(levels - 1) };
            sell[t] <- stock[t];
            utility(stock[t], sell[t]) = |stock, sell| 0.9_f64.powi(t as i32) * f64::from(sell) * (stock * stock) as f64;
        }
    }

    /// Only the first decision names the given, and only the second can use a hint.
    struct Relay {
        given windy: bool;
        hint: bool;
        decision first, second: bool;
        hint = 0.5;
        first <- windy;
        second <- first;
        utility(windy, first) = [[0, -100], [-100, 0]];
        utility(hint, second) = Potts { weight: 10 };
    }

    /// One decision after a chain of observations, among cliques.
    struct Picnic {
        plate t {
            rain[t], umbrella[t]: bool;
            rain[0] = 0.5;
            rain[t] <- rain[t - 1] = [0.3, 0.7];
            umbrella[t] <- rain[t] = [0.2, 0.9];
        }
        ann, bob: bool;
        clique(ann, bob) = [[3, 1], [1, 5]];
        decision go: bool;
        go <- ann, rain[0];
        utility(go, rain[2], bob) = { (false, _, _) => 0, (_, true, _) => -4, (_, _, true) => 6, _ => 1 };
    }
}

#[test]
fn the_wildcatter_tests_and_then_drills_unless_the_echo_is_diffuse() {
    let plan = Wildcatter::new().decide(&Wildcatter::evidence()).unwrap();
    assert_close(plan.expected_utility, 22.5);
    assert!(plan.test());
    assert_eq!([Echo::Diffuse, Echo::Open, Echo::Closed].map(|echo| plan.drill(true, echo)), [false, true, true]);
    // The plan never gets here, and drilling blind is worth 20.
    assert!(plan.drill(false, Echo::Silent));

    let moves = plan.first_moves().unwrap();
    assert_eq!(moves.to_string(), "test   expected utility\nfalse  20\ntrue   22.5              <- best");
    let table = "test   echo     -> drill\nfalse  Silent      true\ntrue   Diffuse     false\ntrue   Open        true\ntrue   Closed      true";
    assert_eq!(plan.to_string(), format!("expected utility: 22.5\n\ntest: true\n\n{table}"));
}

#[test]
fn evidence_may_set_decisions_and_observe_what_follows_them() {
    let model = Wildcatter::new();
    let plan = model.decide(&Wildcatter::evidence().test(true).echo(Echo::Closed)).unwrap();
    // P(oil, closed) = 0.05, 0.09, 0.1.
    assert_close(plan.expected_utility, (-70.0 * 0.05 + 50.0 * 0.09 + 200.0 * 0.1) / 0.24 - 10.0);
    assert!(plan.test() && plan.drill(true, Echo::Closed));
    assert_eq!(plan.policies().len(), 1);
    assert_close(model.decide(&Wildcatter::evidence().test(Do(false)).drill(true)).unwrap().expected_utility, 20.0);
}

#[test]
fn knowing_the_oil_is_worth_its_closed_form() {
    let value =
        Wildcatter::new().value_of_information(WildcatterVariable::oil, "test", &Wildcatter::evidence()).unwrap();
    assert_close(value, 0.3 * 50.0 + 0.2 * 200.0 - 22.5);
}

#[test]
fn other_queries_take_set_decisions_or_a_strategy() {
    let model = Wildcatter::new();
    let belief = model.marginals(&Wildcatter::evidence().test(true).drill(false).echo(Echo::Closed)).unwrap();
    assert_close(belief.oil()[Oil::Wet], 0.09 / 0.24);

    let plan = model.decide(&Wildcatter::evidence()).unwrap();
    assert_close(plan.marginals(&Wildcatter::evidence()).unwrap().drill()[false], 0.41);
    // Under the plan, not drilling tells of a diffuse echo.
    assert_close(plan.marginals(&Wildcatter::evidence().drill(false)).unwrap().oil()[Oil::Dry], 0.3 / 0.41);
    let followed = plan.network().unwrap();
    assert_close(followed.ln_evidence(&Wildcatter::evidence().drill(false).into()).unwrap(), 0.41_f64.ln());
}

#[test]
fn a_utility_takes_each_form_of_a_clique() {
    let town = Forms::new().decide(&Forms::evidence(false)).unwrap();
    assert_eq!((town.cover(), town.spare()), (Cover::None, Cover::Half));
    assert_close(town.expected_utility, -2.0 + (4.0 - 3.0) - 0.02);
    let farm = Forms::new().decide(&Forms::evidence(true)).unwrap();
    assert_eq!(farm.cover(), Cover::Half);
    assert_close(farm.expected_utility, -13.0 + (4.0 - 3.0) - 0.2);
}

#[test]
fn variables_may_be_called_decision_and_utility() {
    let plan = Keywords::new().decide(&Keywords::evidence()).unwrap();
    assert_close(plan.expected_utility, 0.375 + 2.0 * 0.25);
    assert!(plan.act(true) && !plan.act(false));
}

#[test]
fn a_real_reading_and_a_real_price_enter_exactly() {
    for (reading, price) in [(0.0, 5.0), (1.5, 5.0), (1.5, 40.0), (-300.0, 1.0)] {
        let odds = f64::exp(2.0 * reading - 2.0) / 9.0;
        let loss = 100.0 * odds / (1.0 + odds);
        let plan = Clinic::new().decide(&Clinic::evidence(price).reading(reading)).unwrap();
        assert_close(plan.expected_utility, -loss.min(price));
        assert_eq!(plan.treat(), loss > price);
    }
    let error = Clinic::new().decide(&Clinic::evidence(1.0)).unwrap_err().to_string();
    assert!(error.starts_with("`treat` depends on `reading`, which is neither discrete nor observed"), "{error}");
}

#[test]
fn a_fitted_diagram_decides_by_what_it_learned() {
    let row = |advertise, buys, returns| ShopState { advertise, buys, returns };
    let rows = [row(false, false, false), row(false, true, false), row(true, true, true), row(true, true, false)];
    let shop = Shop::fit(&rows).unwrap().model;
    let plan = shop.decide(&Shop::evidence()).unwrap();
    let params = shop.params();
    assert!(plan.advertise() && (params.share - 0.25).abs() < 1e-4);
    assert_close(plan.expected_utility, 10.0 * (1.0 - params.share) * params.buys[(true, true)] - 1.0);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("shop.json");
    shop.save(&path).unwrap();
    assert_close(Shop::load(&path).unwrap().decide(&Shop::evidence()).unwrap().expected_utility, plan.expected_utility);
    let network = Network::load(&path).unwrap();
    assert_close(network.decide(&network.evidence([]).unwrap()).unwrap().expected_utility, plan.expected_utility);
}

#[test]
fn decisions_in_a_plate_match_value_iteration() {
    let (levels, steps) = (5, 300);
    let mut values = vec![0.0; levels];
    for t in (0..steps).rev() {
        let best = |stock: usize| {
            (0.9_f64.powi(t) * (stock * stock) as f64 + values[0]).max(values[(stock + 1).min(levels - 1)])
        };
        values = (0..levels).map(best).collect();
    }
    let model = Stock::new(StockSizes { levels }).unwrap();
    let seen = Stock::evidence().shape(steps as usize);
    let plan = model.decide(&seen).unwrap();
    assert_close(plan.expected_utility, values[0]);
    assert_eq!(plan.policy("sell[4]").unwrap().action([("stock[4]", "4")]).unwrap(), "true");
    let sold = plan.marginals(&seen).unwrap();
    assert_eq!([3, 4, 5].map(|t| sold.sell()[(t, 1)]), [0.0, 1.0, 0.0]);
    let error = plan.marginals(&Stock::evidence().shape(301)).unwrap_err();
    assert_eq!(error.to_string(), "`shape` is [301], but the plates are bound to [300]");
    assert!(plan.marginals(&Stock::evidence().stock([0, 1])).is_err());
}

#[test]
fn a_long_past_and_cliques_enter_by_their_posterior() {
    for length in [3, 500] {
        let seen = Picnic::evidence().umbrella((0..length).map(|t| t % 3 == 0).collect::<Vec<_>>());
        let rain = Picnic::new().joint(["rain[0]", "rain[2]"], &seen.clone().go(false)).unwrap();
        let mut expected = 0.0;
        for (friends, first) in [[0.3, 0.1], [0.1, 0.5]].into_iter().flat_map(|friends| [(friends, 0), (friends, 1)]) {
            let [dry, wet] = [rain.values()[2 * first], rain.values()[2 * first + 1]];
            expected += f64::max(0.0, dry * (friends[0] + 6.0 * friends[1]) - 4.0 * wet * (friends[0] + friends[1]));
        }
        assert_close(Picnic::new().decide(&seen).unwrap().expected_utility, expected);
    }
}

#[test]
fn utilities_can_be_changed_by_name() {
    let model = Wildcatter::new();
    let mut utilities = model.utilities().unwrap();
    utilities.get_mut("utility_test").unwrap()[1] = -15.0;
    let plan = model.with_utilities(&utilities).unwrap().decide(&Wildcatter::evidence()).unwrap();
    assert!(!plan.test());
    assert_close(plan.expected_utility, 20.0);
    utilities.get_mut("payoff").unwrap()[0] = f64::INFINITY;
    assert_eq!(
        model.with_utilities(&utilities).unwrap_err().to_string(),
        "in `utility(drill, oil)`: a value is infinite"
    );
}

#[test]
fn a_utility_that_is_worked_out_offers_no_values_to_change() {
    let clinic = Clinic::new();
    let utilities = clinic.utilities().unwrap();
    assert!(utilities.iter().eq([("utility_ill_treat", &[0.0, 0.0, -100.0, 0.0][..])]));
    assert_eq!(clinic.with_utilities(&utilities).unwrap(), clinic);
}

#[test]
fn what_the_evidence_says_need_not_be_remembered() {
    // A wrong guess costs 10, and the hint prevents it.
    assert_close(Relay::new().decide(&Relay::evidence(false)).unwrap().expected_utility, -5.0);
    assert_close(Relay::new().value_of_information("hint", "first", &Relay::evidence(false)).unwrap(), 5.0);
}

#[test]
fn a_policy_is_right_in_rows_that_differ_from_the_evidence() {
    let plan = Relay::new().decide(&Relay::evidence(false)).unwrap();
    assert!(plan.first(true) && !plan.first(false));
    let plan = Wildcatter::new().decide(&Wildcatter::evidence().test(true).echo(Echo::Diffuse)).unwrap();
    assert!(plan.drill(true, Echo::Closed) && !plan.drill(true, Echo::Diffuse));
}

#[test]
fn the_picture_has_boxes_and_diamonds() {
    for structure in [Wildcatter::structure(), Network::from(Wildcatter::new()).structure()] {
        let picture = structure.picture().unwrap();
        let dot = picture.to_dot();
        assert_eq!([dot.matches("shape=diamond").count(), dot.matches("style=dashed").count()], [2, 2]);
        assert!(picture.to_mermaid().contains("n5{\"payoff \"}") && picture.to_mermaid().contains("n3[\"drill \"]"));
        let svg = picture.to_svg().unwrap();
        let document = roxmltree::Document::parse(&svg).unwrap();
        let corners = |node: roxmltree::Node<'_, '_>| node.attribute("points").map(|points| points.split(' ').count());
        assert_eq!(document.descendants().filter(|&node| corners(node) == Some(4)).count(), 2);
    }
    assert!(Stock::structure().picture().unwrap().to_svg().unwrap().contains("utility_stock_sell"));
}

gpm::model! {
    struct SeesItsOwnEffect {
        decision repair: bool;
        alarm: bool;
        alarm <- repair = [0.5, 0.1];
        repair <- alarm;
        utility(alarm) = [0, -1];
    }

    struct ChildOfAUtility {
        decision buy: bool;
        glad: bool;
        utility(buy) as profit = [0, 5];
        glad <- profit = [0.5, 0.9];
    }

    struct DecisionWithValues {
        decision buy: bool;
        buy = 0.5;
        utility(buy) = [0, 5];
    }

    struct NothingToGain {
        decision buy: bool;
    }

    struct RealDecision {
        decision dose: f64;
        well: bool;
        utility(well) = [0, 1];
    }

    struct DecisionInAClique {
        decision buy: bool;
        glad: bool;
        clique(buy, glad) = [[2, 1], [1, 2]];
        utility(glad) = [0, 1];
    }

    struct UtilitiesLeftOpen {
        decision a, b: bool;
        utility(a);
        utility(b) = [0, _];
    }

    struct UtilityAsAVariable {
        decision a: bool;
        utility gain <- a;
    }

    struct TwoArrows {
        b: bool;
        decision a: bool;
        b = 0.5;
        a <- b;
        a <- b;
        utility(a) = [0, 1];
        assert independent(a, b);
    }

    struct UtilitiesMiswritten {
        param price: f64;
        decision a: bool;
        x: f64;
        utility(a) = energy [0, 1];
        utility(a) = [0, -1e305];
        utility(a, x) = |a, x| x;
        utility(a) as x = [0, 1];
        utility(a) = [0, price];
    }
}

fn main() {}

const GROUPS: usize = 4;

gpm::model! {
    struct WrongStates {
        size m;
        plate j in m { level[j]: f64; }
        plate u { open[u]: f64; }
        plate i {
            given county[i]: 0..3;
            given floor[i]: f64;
            a[i], b[i], c[i], d[i]: f64;
            a[i] <- level[county[i]];
            b[i] = Normal { mean: level[floor[i]], cov: 1 };
            c[i] <- open[county[i]];
            d[i] <- level[conty[i]];
        }
    }

    struct WrongConstant {
        plate j in GROUPS { level[j]: f64; }
        plate i { given county[i]: 0..3; y[i]: f64; y[i] <- level[county[i]]; }
    }

    struct WrongPlaces {
        plate j in 2 { a[j], b[j], c[j]: bool; plate n per j { word[j, n]: bool; } }
        plate i {
            given g[i]: 0..2;
            z[i]: 0..2;
            x[i], y[i], first[i]: bool;
            a[g[i]] <- x[i];
            x[i] <- b[i] as table[g[i]];
            clique(y[i], c[z[i]]);
            first[i] <- word[z[i], 0];
            assert independent(x[i], b[g[i]]);
        }
    }
}

fn main() {}

//! Every kind of hierarchy can be declared, and shows its mentions as parents.

use gpm::model;

const NOISE: f64 = 5.9;
const MOVE: [[f64; 4]; 4] = [[1.0, 0.0, 1.0, 0.0], [0.0, 1.0, 0.0, 1.0], [0.0, 0.0, 1.0, 0.0], [0.0, 0.0, 0.0, 1.0]];
const MU: f64 = -1.0;
const RHO: f64 = 0.9;
const VAR: f64 = 0.04;

fn favour(state: usize, states: usize) -> Vec<f64> {
    (0..states).map(|other| if other == state { 3.0 } else { 1.0 }).collect()
}

fn between(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    let (sin, cos) = a[2].sin_cos();
    let [x, y] = [b[0] - a[0], b[1] - a[1]];
    [cos * x + sin * y, cos * y - sin * x, b[2] - a[2]]
}

model! {
    struct Coin { bias: f64; bias = Beta { a: 2, b: 3 }; plate i { flip[i]: bool; flip[i] = bias; } }
    struct Schools {
        mu, tau: f64;  mu = Normal { mean: 0, cov: 25 };  tau = Gamma { shape: 1, rate: 10 };
        plate j { given se[j]: f64;  effect[j], score[j]: f64;
                  effect[j] = Normal { mean: mu, precision: tau };
                  score[j] = Normal { mean: effect[j], cov: se[j].powi(2) }; }
    }
    struct Radon {
        size m;  mu, slope, between, within: f64;
        mu = Normal { mean: 0, cov: 100 };        slope = Normal { mean: 0, cov: 100 };
        between = Gamma { shape: 1, rate: 0.1 };  within = Gamma { shape: 1, rate: 0.1 };
        plate j in m { level[j]: f64; level[j] = Normal { mean: mu, precision: between }; }
        plate i { given county[i]: 0..m;  given floor[i]: f64;  y[i]: f64;
                  y[i] = Normal { mean: level[county[i]] + slope * floor[i], precision: within }; }
    }
    struct Clusters {
        size k, d;  share: [f64; k];  share = Dirichlet { alpha: 1 };
        plate c in k { tight[c]: [[f64; d]; d];  tight[c] = Wishart { dof: d as f64 + 2.0, scale: 1 };
                       centre[c]: [f64; d];      centre[c] = Normal { mean: 0, precision: 0.1 * tight[c] }; }
        plate i { z[i]: 0..k;      z[i] = share;
                  x[i]: [f64; d];  x[i] = Normal { mean: centre[z[i]], precision: tight[z[i]] }; }
    }
    struct Topics {
        size k, words;
        plate c in k { topic[c]: [f64; words]; topic[c] = Dirichlet { alpha: 0.05 }; }
        plate d { mix[d]: [f64; k];  mix[d] = Dirichlet { alpha: 0.1 };
                  plate n per d { z[d, n]: 0..k; z[d, n] = mix[d]; word[d, n]: 0..words; word[d, n] = topic[z[d, n]]; } }
    }
    struct Crowd {
        size items, raters, k;  share: [f64; k];  share = Dirichlet { alpha: 1 };
        plate r in raters { plate c in k { says[r, c]: [f64; k]; says[r, c] = Dirichlet { alpha: favour(c, k) }; } }
        plate i in items { truth[i]: 0..k; truth[i] = share; }
        plate n { given item[n]: 0..items;  given rater[n]: 0..raters;  label[n]: 0..k;
                  label[n] = says[rater[n], truth[item[n]]]; }
    }
    struct Skills {
        size m;  plate p in m { skill[p]: f64; skill[p] = Normal { mean: 25, cov: 625 / 9 }; }
        plate g { given a[g], b[g]: 0..m; won[g]: bool; won[g] = Probit { score: (skill[a[g]] - skill[b[g]]) / NOISE }; }
    }
    struct Wells {
        size d;  w: [f64; d];  w = Normal { mean: 0, cov: 6.25 };
        plate i { given x[i]: [f64; d]; switched[i]: bool; switched[i] = Logistic { score: dot(w, x[i]) }; }
    }
    struct Radar { plate t {
        x[t]: [f64; 4];  echo[t]: [f64; 2];
        x[0] = Normal { mean: [-30, 12, 0, 0], cov: [4, 4, 0.25, 0.25] };
        x[t] <- x[t - 1] = Normal { mean: 0, weights: MOVE, cov: 0.01 };
        echo[t] = Normal { mean: [x[t][0].hypot(x[t][1]), x[t][1].atan2(x[t][0])], cov: [0.25, 0.0025] };
    } }
    struct Volatility { plate t {
        h[t], y[t]: f64;  h[0] = Normal { mean: MU, cov: VAR / (1.0 - RHO * RHO) };
        h[t] = Normal { mean: MU + RHO * (h[t - 1] - MU), cov: VAR };
        y[t] = Normal { mean: 0, cov: h[t].exp() };
    } }
    struct Poses {
        size n;  plate p in n { pose[p]: [f64; 3]; pose[0] = Normal { mean: 0, cov: 1e-6 }; pose[p] = Flat; }
        plate e { given from[e], to[e]: 0..n;  given sure[e]: [[f64; 3]; 3];  step[e]: [f64; 3];
                  step[e] = Normal { mean: between(pose[from[e]], pose[to[e]]), precision: sure[e] }; }
    }
}

#[test]
fn each_has_all_its_values() {
    let _ = (Coin::new(), Schools::new(), Radar::new(), Volatility::new());
    Radon::new(RadonSizes { m: 3 }).unwrap();
    Clusters::new(ClustersSizes { k: 3, d: 2 }).unwrap();
    Topics::new(TopicsSizes { k: 2, words: 5000 }).unwrap();
    Crowd::new(CrowdSizes { items: 4, raters: 3, k: 2 }).unwrap();
    Skills::new(SkillsSizes { m: 4 }).unwrap();
    Wells::new(WellsSizes { d: 3 }).unwrap();
    Poses::new(PosesSizes { n: 3 }).unwrap();
}

model! {
    struct Explained {
        bias, spread, mu: f64;
        bias = Beta { a: 1, b: 1 };
        spread = Gamma { shape: 1, rate: 1 };
        mu = Flat;
        plate i {
            flip[i]: bool;
            flip[i] = bias;
            y[i]: f64;
            y[i] = Normal { mean: mu, cov: spread.exp() };
            assert !independent(flip[i], flip[i + 1]);
            assert independent(flip[i], flip[i + 1] | bias);
            assert !independent(y[i], y[i + 1] | mu);
            assert independent(y[i], y[i + 1] | mu, spread);
        }
    }
}

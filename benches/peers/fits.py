"""Time existing libraries on whole fits, from data in memory to convergence.

    python fits.py [--only NAME ...] [--list]

NAME is a workload, the start of a workload's name, or a peer. One JSON line is printed for each
workload: {workload, peer, seconds_per_op, ln_likelihood, maximum}. `ln_likelihood` is that of the
timed fit. `maximum` comes from going on, untimed, to a far tighter tolerance. It has the
`ln_likelihood`, the `parameters` and, from statsmodels, the `standard_errors` by the numerical
Hessian. tests/reference/peers.rs keeps those figures.

Each fit has its library's default optimiser and tolerance, with the limit on iterations lifted, and
computes no standard errors. hmmlearn and scikit-learn take the best of as many starts as gpm does.
Every step counts in the likelihood, so none is burnt in. tests/reference/textbook.rs has the same
models and data for gpm.

The packages are pinned in requirements.txt.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from chains import DATA, Array, Job, measure

CO2 = Path(__file__).resolve().parents[2] / "examples" / "data" / "co2.csv"
RESTARTS = 20
# Where only reals are hidden, gpm stops once this many starts agree.
AGREEING_STARTS = 3
MOST_ITERATIONS = 10_000
# The variance of a first state of which nothing is known.
VAGUE = 1e6


@dataclass(frozen=True)
class Maximum:
    ln_likelihood: float
    parameters: dict[str, Any]
    standard_errors: dict[str, float] | None = None


@dataclass(frozen=True)
class Fitted:
    ln_likelihood: float
    refine: Callable[[], Maximum]


# It has read its data, and fits anew at each call.
Fitter = Callable[[], Fitted]


def table(path: Path) -> Array:
    """Columns by name, with NaN for gaps."""
    return np.genfromtxt(path, delimiter=",", names=True)


def macro(*names: str) -> Array:
    """Columns of the US quarterly series, without the first quarter, which has no inflation."""
    series = table(DATA / "us_macro.csv")
    return np.column_stack([series[name] for name in names])[1:]


# statsmodels


def by_statsmodels(make: Callable[[], Any]) -> Fitter:
    def fit() -> Fitted:
        model = make()
        result = model.fit(maxiter=MOST_ITERATIONS, disp=False, cov_type="none")
        return Fitted(float(result.llf), lambda: refine_statsmodels(model, result.params))

    return fit


def refine_statsmodels(model: Any, parameters: Array) -> Maximum:
    from scipy.optimize import minimize

    def loss(free: Array) -> float:
        return -model.loglike(model.transform_params(free))

    options = {"xatol": 1e-8, "fatol": 1e-9, "maxfev": 20_000, "adaptive": True}
    best = minimize(loss, model.untransform_params(parameters), method="Nelder-Mead", options=options)
    result = model.smooth(model.transform_params(best.x), cov_type="approx")
    return Maximum(
        float(result.llf),
        dict(zip(model.param_names, result.params.tolist(), strict=True)),
        dict(zip(model.param_names, result.bse.tolist(), strict=True)),
    )


def unobserved_components(series: Array, **components: Any) -> Any:
    from statsmodels.tsa.api import UnobservedComponents

    model = UnobservedComponents(series, loglikelihood_burn=0, **components)
    model.ssm.initialize_known(np.zeros(model.k_states), VAGUE * np.eye(model.k_states))
    model.loglikelihood_burn = 0
    return model


def trend_seasons() -> Fitter:
    """A local linear trend with twelve seasons, on monthly CO2."""
    co2 = table(CO2)["co2"]
    return by_statsmodels(lambda: unobserved_components(co2, level="local linear trend", seasonal=12))


def level_regressors() -> Fitter:
    """Inflation as a drifting level, plus terms in unemployment and the interest rate."""
    inflation, regressors = macro("infl")[:, 0], macro("unemp", "tbilrate")
    return by_statsmodels(lambda: unobserved_components(inflation, level="local level", exog=regressors))


def arma() -> Fitter:
    """Inflation as ARMA(1, 1) with a constant, from its stationary law."""
    from statsmodels.tsa.api import SARIMAX

    inflation = macro("infl")[:, 0]
    return by_statsmodels(lambda: SARIMAX(inflation, order=(1, 0, 1), trend="c"))


def dynamic_factor() -> Fitter:
    """One stationary AR(1) factor behind the centred growth of four series, in percent."""
    from statsmodels.tsa.api import DynamicFactor

    growth = 100 * np.diff(np.log(macro("realcons", "realinv", "realdpi", "unemp")), axis=0)
    centred = growth - growth.mean(axis=0)
    return by_statsmodels(lambda: DynamicFactor(centred, k_factors=1, factor_order=1))


def switching_regression() -> Fitter:
    """The interest rate on inflation, in two regimes with one variance, from the stationary law of the regimes."""
    from statsmodels.tsa.api import MarkovRegression

    rate, inflation = macro("tbilrate")[:, 0], macro("infl")
    return by_statsmodels(lambda: MarkovRegression(rate, k_regimes=2, exog=inflation))


# hmmlearn


def by_hmmlearn(make: Callable[[int], Any]) -> Fitter:
    """On the first speaker's 30 utterances. `make` takes a seed."""
    vowels = table(DATA / "japanese_vowels_train.csv")
    vowels = vowels[vowels["speaker"] == 0]
    frames = np.column_stack([vowels[f"c{coefficient}"] for coefficient in range(12)])
    lengths = np.unique(vowels["sequence"], return_counts=True)[1]

    def refine(model: Any) -> Maximum:
        model.set_params(init_params="", tol=1e-9)
        model.monitor_.tol = model.tol
        model.fit(frames, lengths)
        parameters = {name: getattr(model, name).tolist() for name in ("startprob_", "transmat_", "means_")}
        return Maximum(float(model.score(frames, lengths)), parameters)

    def fit() -> Fitted:
        models = [make(seed).fit(frames, lengths) for seed in range(RESTARTS)]
        best = max(models, key=lambda model: model.monitor_.history[-1])
        return Fitted(float(best.score(frames, lengths)), lambda: refine(best))

    return fit


def gaussian_hmm(seed: int, **settings: Any) -> Any:
    """Three states, by plain maximum likelihood."""
    from hmmlearn.hmm import GaussianHMM

    return GaussianHMM(3, n_iter=MOST_ITERATIONS, covars_prior=0, random_state=seed, **settings)


def hmm_tied() -> Fitter:
    """One full covariance for all states, and a learned law of the first state."""
    return by_hmmlearn(lambda seed: gaussian_hmm(seed, covariance_type="tied"))


def hmm_left_to_right() -> Fitter:
    """Diagonal covariances. It starts in the first state, and stays or moves on by one."""

    def make(seed: int) -> Any:
        model = gaussian_hmm(seed, covariance_type="diag", init_params="mc", params="tmc")
        model.startprob_ = np.array([1.0, 0.0, 0.0])
        model.transmat_ = np.array([[0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.0, 0.0, 1.0]])
        return model

    return by_hmmlearn(make)


# scikit-learn


def factor_analysis() -> Fitter:
    """Two factors behind 13 measures of wines, in their own units. A start gives the noise a share of each variance."""
    from sklearn.decomposition import FactorAnalysis

    wines = np.loadtxt(DATA / "wine.csv", delimiter=",", skiprows=1)[:, :13]

    def from_noise(noise: Array, **settings: Any) -> Any:
        model = FactorAnalysis(2, noise_variance_init=noise, svd_method="lapack", max_iter=MOST_ITERATIONS, **settings)
        return model.fit(wines)

    def refine(model: Any) -> Maximum:
        model = from_noise(model.noise_variance_, tol=1e-9)
        return Maximum(float(model.score(wines) * len(wines)), {"noise_variance_": model.noise_variance_.tolist()})

    def fit() -> Fitted:
        shares = np.random.default_rng(0).uniform(0.1, 1.0, (AGREEING_STARTS, 13))
        best = max((from_noise(noise) for noise in shares * wines.var(axis=0)), key=lambda model: model.loglike_[-1])
        return Fitted(float(best.score(wines) * len(wines)), lambda: refine(best))

    return fit


WORKLOADS: dict[str, tuple[str, Callable[[], Fitter]]] = {
    "fit_trend_seasons": ("statsmodels", trend_seasons),
    "fit_level_regressors": ("statsmodels", level_regressors),
    "fit_arma": ("statsmodels", arma),
    "fit_dynamic_factor": ("statsmodels", dynamic_factor),
    "fit_switching_regression": ("statsmodels", switching_regression),
    "fit_hmm_tied": ("hmmlearn", hmm_tied),
    "fit_hmm_left_to_right": ("hmmlearn", hmm_left_to_right),
    "fit_factor_analysis": ("scikit-learn", factor_analysis),
}


def report(load: Callable[[], Fitter]) -> dict[str, Any]:
    try:
        fit = load()
        maximum = fit().refine()
    except ImportError as error:
        return {"skipped": f"not installed: {error.name}"}
    timing = measure(lambda: Job(lambda: fit().ln_likelihood), threads=1)
    return {"seconds_per_op": timing["seconds_per_op"], "ln_likelihood": timing["check"], "maximum": vars(maximum)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="NAME", default=[""])
    parser.add_argument("--list", action="store_true")
    args = parser.parse_args()

    def is_named(workload: str, name: str) -> bool:
        return workload.startswith(name) or WORKLOADS[workload][0] == name

    for name in args.only:
        if not any(is_named(workload, name) for workload in WORKLOADS):
            parser.error(f"no workload or peer is named {name!r}; see --list")
    for workload, (peer, load) in WORKLOADS.items():
        if any(is_named(workload, name) for name in args.only):
            result = {} if args.list else report(load)
            print(json.dumps({"workload": workload, "peer": peer, **result}), flush=True)


if __name__ == "__main__":
    main()

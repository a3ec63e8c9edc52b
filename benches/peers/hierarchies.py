"""Time existing libraries on topic models, variational mixtures, ratings and annotators.

    python hierarchies.py [--only WORKLOAD ...]

One JSON line is printed for each workload and peer: {workload, peer, seconds_per_op, check}. An operation is one sweep.

    lda_gibbs_reuters_20         draw the topic of each of 84,010 tokens
    lda_variational_reuters_20   update each factor of the same model once
    variational_gmm_100kx16x16   the same for a mixture of 16 normals, on the rows of gmm_em_100kx16x16
    skill_ep_football            update the messages of each decided game
    dawid_skene_em_500k          an EM iteration on 5 votes for each of 100,000 items

The peer `numpy` is the textbook's update on whole arrays, without the bound or the likelihood, which gpm also gives.
The packages are pinned in requirements-topics.txt.
"""

from __future__ import annotations

import argparse
import json
import math
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from chains import DATA, Array, Job, measure, uniform

TOPICS = 20
MIX_PRIOR = 0.1
TOPIC_PRIOR = 0.05
SKILL_VARIANCE = (25 / 3) ** 2
NOISE_VARIANCE = 2 * (25 / 6) ** 2
SWEEPS = 10


def columns(name: str) -> Array:
    return np.loadtxt(DATA.parent / "hierarchies" / name, dtype=int, delimiter=",", skiprows=1, unpack=True)


def between(run: Callable[[int], float | None], sweeps: int) -> Job:
    """Leaves out what a run does before its first sweep and after its last."""
    return Job(partial(run, 1 + sweeps), sweeps, overhead=partial(run, 1))


def topics_by_tomotopy() -> Job:
    import tomotopy

    documents, words, counts = columns("reuters.csv")
    sampler = tomotopy.LDAModel(k=TOPICS, alpha=MIX_PRIOR, eta=TOPIC_PRIOR, seed=0)
    # The priors stay as they are.
    sampler.optim_interval = 0
    for document in np.unique(documents):
        own = documents == document
        sampler.add_doc(np.repeat(words[own], counts[own]).astype(str).tolist())
    sampler.train(5 * SWEEPS, workers=1)
    return Job(partial(sampler.train, SWEEPS, workers=1), SWEEPS)


def topics_by_numpy() -> Job:
    from scipy import sparse, special

    documents, words, counts = columns("reuters.csv")
    weights = sparse.csr_array((counts.astype(float), (documents, words)))

    def geometric_means(alphas: Array) -> Array:
        return np.exp(special.digamma(alphas) - special.digamma(alphas.sum(axis=1))[:, None])

    def run() -> None:
        mixes, topics = 1 + uniform(1, weights.shape[0], TOPICS), 1 + uniform(2, TOPICS, weights.shape[1])
        for _ in range(SWEEPS):
            of_mixes, of_topics = geometric_means(mixes), geometric_means(topics)
            weights.data = counts / (of_mixes @ of_topics)[documents, words]
            mixes = MIX_PRIOR + of_mixes * (weights @ of_topics.T)
            topics = TOPIC_PRIOR + of_topics * (of_mixes.T @ weights)

    return Job(run, SWEEPS)


def clusters_by_scikit_learn() -> Job:
    """Its check is the first cluster's Dirichlet count, which gpm's benchmark must match."""
    from sklearn.mixture import BayesianGaussianMixture

    labels = np.arange(100_000) % 16
    rows = 2 * uniform(8, 16, 16)[labels] + 3 * (uniform(9, len(labels), 16) - 0.5)
    priors = {"weight_concentration_prior": 1, "mean_prior": np.zeros(16), "covariance_prior": np.eye(16)}

    def run(sweeps: int) -> float:
        mixture = BayesianGaussianMixture(n_components=16, max_iter=sweeps, tol=0, reg_covar=0, **priors)
        mixture.weight_concentration_prior_type = "dirichlet_distribution"
        # No public setting takes a start.
        mixture._initialize_parameters = lambda *_, **__: mixture._initialize(rows, np.eye(16)[labels])
        with warnings.catch_warnings(action="ignore"):
            return float(mixture.fit(rows).weight_concentration_[0])

    return between(run, 3)


def winners_and_losers() -> tuple[Array, Array]:
    _, home, away, home_goals, away_goals, _ = columns("football.csv")
    won, lost = home_goals > away_goals, home_goals < away_goals
    return np.concatenate([home[won], away[lost]]), np.concatenate([away[won], home[lost]])


def skills_by_trueskillthroughtime() -> Job:
    import trueskillthroughtime

    games = [[[f"{winner}"], [f"{loser}"]] for winner, loser in zip(*winners_and_losers(), strict=True)]
    spreads = {"sigma": math.sqrt(SKILL_VARIANCE), "beta": math.sqrt(NOISE_VARIANCE / 2), "gamma": 0}
    (batch,) = trueskillthroughtime.History(games, times=[1] * len(games), **spreads).batches
    return Job(batch.iteration)


def skills_by_numpy() -> Job:
    """All messages at once, half of the way. Skills are counted from their prior mean."""
    from scipy.special import erfcx

    players = np.stack(winners_and_losers())
    signs = np.array([[1], [-1]])

    def of_the_others(messages: Array) -> Array:
        return np.bincount(players.flat, messages.ravel())[players] - messages

    def run() -> None:
        precisions, shifts = np.zeros((2, *players.shape))
        for _ in range(SWEEPS):
            variances = 1 / (1 / SKILL_VARIANCE + of_the_others(precisions))
            means = variances * of_the_others(shifts)
            spread = np.sqrt(NOISE_VARIANCE + variances[0] + variances[1])
            score = (means[0] - means[1]) / spread
            # The first derivative of ln Φ by the lead, and minus the second.
            pull = math.sqrt(2 / math.pi) / (erfcx(-score / math.sqrt(2)) * spread)
            bend = pull * (pull + score / spread)
            gain = 0.5 / (1 - bend * variances)
            precisions = 0.5 * precisions + gain * bend
            shifts = 0.5 * shifts + gain * (signs * pull + bend * means)

    return Job(run, SWEEPS)


def raters_by_numpy() -> Job:
    from scipy import sparse

    votes, raters, classes = 500_000, 200, 4
    items = np.arange(votes) // 5
    voters = 40 * (np.arange(votes) % 5) + (40 * uniform(11, votes)).astype(int)
    is_careful = uniform(12, votes) < (0.3 + 0.6 * uniform(13, raters))[voters]
    labels = np.where(is_careful, items % 7 % classes, (classes * uniform(14, votes)).astype(int))
    sayings = sparse.csr_array((np.ones(votes), (items, voters * classes + labels)))
    tallies = sparse.coo_array((np.ones(votes), (items, labels))).toarray()

    def run() -> None:
        truths = tallies / 5
        for _ in range(SWEEPS):
            # By rater, label and truth.
            confusions = (sayings.T @ truths).reshape(raters, classes, classes)
            shares = confusions.sum(axis=(0, 1))
            ln_confusions = np.log(confusions) - np.log(confusions.sum(axis=1))[:, None]
            truths = shares * np.exp(sayings @ ln_confusions.reshape(-1, classes))
            truths /= truths @ np.ones((classes, 1))

    return Job(run, SWEEPS)


PEERS: dict[str, dict[str, Callable[[], Job]]] = {
    "lda_gibbs_reuters_20": {"tomotopy": topics_by_tomotopy},
    "lda_variational_reuters_20": {"numpy": topics_by_numpy},
    "variational_gmm_100kx16x16": {"scikit-learn": clusters_by_scikit_learn},
    "skill_ep_football": {"trueskillthroughtime": skills_by_trueskillthroughtime, "numpy": skills_by_numpy},
    "dawid_skene_em_500k": {"numpy": raters_by_numpy},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD", choices=PEERS, default=PEERS)
    for workload in parser.parse_args().only:
        for peer, make in PEERS[workload].items():
            line: dict[str, Any] = {"workload": workload, "peer": peer}
            print(json.dumps(line | measure(make, threads=1)), flush=True)


if __name__ == "__main__":
    main()

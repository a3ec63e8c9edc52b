"""Time existing libraries on structure search.

    python structure.py [--only WORKLOAD ...]

One JSON line is printed for each workload and peer: {workload, peer, seconds_per_op}. The table is
GPM_DATA/data/structure/TABLE.csv.gz, and is in the library's own form before the clock starts.

    hc/TABLE            hill climbing on BIC from the empty graph
    gaussian_hc/TABLE   the same for a linear Gaussian network, or FLOP's search of orders
    tabu/TABLE          tabu search, with a list of 100
    search/TABLE        bnlearn's hill climbing with 50 restarts; gpm must reach its BIC
    pc/TABLE            PC-stable with G-squared at 0.01, given at most 3 variables
    chow_liu/TABLE      the tree of the greatest mutual information
    bootstrap/TABLE     hill climbing on each of 20 resamples

The packages are pinned in requirements.txt. bnlearn is timed if the Rscript that RSCRIPT names, or else
the one on the path, has it; conda-forge calls it r-bnlearn.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from networks import FOLDER

TABLES = FOLDER / "data" / "structure"
RESAMPLES = 20
LEAST_SECONDS = 0.5

BNLEARN = {
    "hc": "hc(rows)",
    "gaussian_hc": "hc(rows)",
    "tabu": "tabu(rows, tabu = 100)",
    "search": "hc(rows, restart = 50, perturb = 20)",
    "pc": "pc.stable(rows, test = 'mi', alpha = 0.01, max.sx = 3)",
    "bootstrap": f"boot.strength(rows, R = {RESAMPLES}, algorithm = 'hc')",
}

# It makes, untimed, what one operation starts from, and gives that operation.
Setup = Callable[[], Callable[[], Any]]


def median_seconds(setup: Setup) -> float:
    times: list[float] = []
    while sum(times) < LEAST_SECONDS:
        operation = setup()
        start = time.perf_counter()
        operation()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def bnlearn(kind: str, frame: Any, file: Path) -> float | None:
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not rscript:
        return None
    columns = "numeric" if kind == "gaussian_hc" else "factor"
    program = f"""
        library(bnlearn)
        set.seed(0)
        rows <- read.csv(commandArgs(TRUE)[1], colClasses = '{columns}')
        cat(system.time(suppressWarnings({BNLEARN[kind]}))[['elapsed']])
    """
    done = subprocess.run([rscript, "-e", program, str(file)], stdout=subprocess.PIPE, text=True)
    return None if done.returncode else float(done.stdout)


def pyagrum(kind: str, frame: Any, file: Path) -> float:
    import pyagrum as gum

    gum.setNumberOfThreads(1)

    def setup() -> Callable[[], Any]:
        learner = gum.BNLearner(str(file))
        learner.useNoPrior()
        if kind == "hc":
            learner.useScoreBIC()
            learner.useGreedyHillClimbing()
            return learner.learnDAG
        learner.usePC()
        learner.useG2Test()
        learner.setPCAlpha(0.01)
        learner.setPCStable(True)
        learner.setPCMaxCondSetSize(3)
        return learner.learnPDAG

    return median_seconds(setup)


def pybnesian(kind: str, frame: Any, file: Path) -> float:
    import pybnesian as pbn

    rows = frame.astype(str).astype(object).astype("category")

    def climb(table: Any) -> Any:
        return pbn.hc(table, bn_type=pbn.DiscreteBNType(), score="bic", operators=["arcs"])

    def operation() -> Any:
        if kind == "hc":
            return climb(rows)
        return [climb(rows.sample(frac=1, replace=True, random_state=n, ignore_index=True)) for n in range(RESAMPLES)]

    return median_seconds(lambda: operation)


def flopsearch(kind: str, frame: Any, file: Path) -> float:
    from flopsearch import flop

    numbers = frame.to_numpy().copy()
    return median_seconds(lambda: lambda: flop(numbers, 1.0, restarts=0))


def numpy(kind: str, frame: Any, file: Path) -> float:
    """One matrix product counts every pair of states."""
    import numpy as np
    from scipy.sparse.csgraph import minimum_spanning_tree

    columns = [np.unique(frame[name], return_inverse=True)[1] for name in frame]
    states = [int(column.max()) + 1 for column in columns]
    firsts = np.cumsum([0, *states[:-1]])
    terms = np.array([0.0, *(n * np.log(n) for n in range(1, len(frame) + 1))])

    def operation() -> Any:
        one_hot = np.hstack([np.eye(count, dtype=np.float32)[c] for c, count in zip(columns, states, strict=True)])
        by_state = terms[(one_hot.T @ one_hot).astype(np.intp)]
        by_pair = np.add.reduceat(np.add.reduceat(by_state, firsts, axis=1), firsts, axis=0)
        alone = np.diag(by_pair)
        # This is -N times the mutual information, plus a constant that keeps it above 0.
        return minimum_spanning_tree(np.triu(alone[:, None] + alone - by_pair + 1, 1))

    return median_seconds(lambda: operation)


PEERS: dict[str, list[Callable[[str, Any, Path], float | None]]] = {
    "hc": [pybnesian, pyagrum, bnlearn],
    "gaussian_hc": [flopsearch, bnlearn],
    "tabu": [bnlearn],
    "search": [bnlearn],
    "pc": [pyagrum, bnlearn],
    "chow_liu": [numpy],
    "bootstrap": [pybnesian, bnlearn],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD", default=["hc/alarm"])
    workloads = parser.parse_args().only
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    import pandas as pd

    with tempfile.TemporaryDirectory() as folder:
        for workload in workloads:
            kind, name = workload.split("/")
            frame = pd.read_csv(TABLES / f"{name}.csv.gz")
            file = Path(folder) / f"{name}.csv"
            frame.to_csv(file, index=False)
            for peer in PEERS[kind]:
                line = {"workload": workload, "peer": peer.__name__, "seconds_per_op": peer(kind, frame, file)}
                print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()

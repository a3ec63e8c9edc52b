"""Time existing libraries on explaining a posterior.

    python explain.py [--only WORKLOAD ...]

One JSON line is printed for each workload and peer: {workload, peer, seconds_per_op}. The cases are those of
GPM_DATA/reference/explanations.json. Each operation starts from one case's evidence.

    k_best/NET        list the k most probable states
    sensitivity/NET   differentiate one posterior by every table entry
    information/NET   find the target's mutual information with every unobserved variable

No peer has these as calls, so each is written here on the peer's own engine, and is checked before it is timed. The
packages are pinned in requirements.txt.
"""

from __future__ import annotations

import argparse
import json
import math
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from networks import FOLDER, Result, Subject, isolated, measure

# pyAgrum's reader keeps 7 digits of each entry.
TOLERANCE = 1e-5
FORBIDDEN = 1e5
REPEATS = 9

Case = dict[str, Any]


def scope(bn: Any, node: int) -> list[int]:
    """The variables along the axes of a node's table."""
    return [bn.idFromName(name) for name in bn.cpt(node).names[::-1]]


def toulbar2(net: Subject, cases: list[Case]) -> Result:
    """It lists all states below a cost, so it is told the cost of the last. Building a solver is not timed."""
    import numpy as np
    import pytoulbar2

    bn = net.agrum

    def seconds(case: Case) -> float:
        solver = pytoulbar2.CFN(ubinit=-min(case["ln_joints"]) + 1e-4, resolution=7, verbose=-1)
        nodes = sorted(bn.nodes())
        costs = [np.minimum(-np.log(bn.cpt(node).toarray()), FORBIDDEN) for node in nodes]
        for node, state in net.indexed(case["evidence"]).items():
            is_other = np.arange(costs[node].shape[-1]) != state
            costs[node] = np.where(is_other, FORBIDDEN, costs[node])
        for node in nodes:
            solver.AddVariable(f"v{node}", range(costs[node].shape[-1]))
        for node in nodes:
            solver.AddFunction(scope(bn, node), costs[node].flatten().tolist())
        start = time.perf_counter()
        solver.Solve(allSolutions=100 * case["k"])
        found = solver.GetSolutions()
        elapsed = time.perf_counter() - start
        assert len(found) >= case["k"]
        return elapsed

    with np.errstate(divide="ignore"):
        passes = [statistics.mean(map(seconds, cases)) for _ in range(REPEATS)]
    return {"seconds_per_op": statistics.median(passes)}


def jax(net: Subject, cases: list[Case]) -> Result:
    """The gradient of a ratio of two contractions, compiled once. The evidence goes in as a weight for each state."""
    import jax
    import numpy as np
    import opt_einsum

    jax.config.update("jax_enable_x64", True)
    bn = net.agrum
    nodes = sorted(bn.nodes())
    tables = [bn.cpt(node).toarray() for node in nodes]
    first_entries = np.cumsum([table.size for table in tables])[:-1]
    first_states = np.cumsum([table.shape[-1] for table in tables])[:-1]

    def total(entries: Any, weights: Any) -> Any:
        operands: list[Any] = []
        parts = zip(jax.numpy.split(entries, first_entries), jax.numpy.split(weights, first_states), strict=True)
        for node, (own_entries, own_weights) in enumerate(parts):
            operands += [own_entries.reshape(tables[node].shape) * own_weights, scope(bn, node)]
        return opt_einsum.contract(*operands, [], optimize="greedy", backend="jax")

    def posterior(entries: Any, both_weights: Any) -> Any:
        with_target, without = jax.vmap(partial(total, entries))(both_weights)
        return with_target / without

    differentiate = jax.jit(jax.value_and_grad(posterior))

    def weights_of(evidence: dict[str, str]) -> Any:
        states = net.indexed(evidence)
        cards = [table.shape[-1] for table in tables]
        return np.concatenate([np.eye(cards[v])[states[v]] if v in states else np.ones(cards[v]) for v in nodes])

    entries = jax.numpy.concatenate([table.flatten() for table in tables])
    inputs = []
    for case in cases:
        with_target = case["evidence"] | {case["target"]: case["state"]}
        inputs.append(jax.numpy.array([weights_of(with_target), weights_of(case["evidence"])]))
        assert math.isclose(differentiate(entries, inputs[-1])[0], case["posterior"], abs_tol=TOLERANCE)
    return measure(lambda weights: differentiate(entries, weights)[1].block_until_ready(), inputs)


def pyagrum(net: Subject, cases: list[Case]) -> Result:
    """All marginals under each state of the target. That is quicker than a joint posterior for each pair."""
    import numpy as np
    import pyagrum as gum
    from scipy.special import rel_entr

    gum.setNumberOfThreads(1)
    bn = net.agrum
    engine = gum.LazyPropagation(bn)

    def information(case: Case) -> dict[str, float]:
        evidence, target = case["evidence"], case["target"]
        others = sorted(bn.names() - {target, *evidence})
        engine.setEvidence(net.indexed(evidence))
        possible = {state: p for state, p in enumerate(engine.posterior(target).tolist()) if p > 0}
        marginals = []
        for state in possible:
            engine.setEvidence(net.indexed(evidence) | {bn.idFromName(target): state})
            engine.makeInference()
            marginals.append([engine.posterior(name).toarray() for name in others])
        weights = np.array(list(possible.values()))
        given = np.array([np.concatenate(row) for row in marginals])
        terms = weights @ rel_entr(given, weights @ given)
        firsts = np.cumsum([0] + [len(marginal) for marginal in marginals[0][:-1]])
        return dict(zip(others, np.add.reduceat(terms, firsts), strict=True))

    for case in cases:
        found = information(case)
        assert all(math.isclose(found[name], nats, abs_tol=TOLERANCE) for name, nats in case["ranking"].items())
    return measure(information, cases)


PEERS: dict[str, Callable[[Subject, list[Case]], Result]] = {
    "k_best": toulbar2,
    "sensitivity": jax,
    "information": pyagrum,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD", default=[f"{kind}/hepar2" for kind in PEERS])
    workloads = parser.parse_args().only
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    reference = json.loads((FOLDER / "reference" / "explanations.json").read_text())

    with tempfile.TemporaryDirectory() as folder:
        for workload in workloads:
            kind, name = workload.split("/")
            cases = [case for case in reference[kind] if case.get("network") == name]
            line = {"workload": workload, "peer": PEERS[kind].__name__, "seconds_per_op": None}
            print(json.dumps(line | isolated(partial(PEERS[kind], Subject(name, Path(folder)), cases))), flush=True)


if __name__ == "__main__":
    main()

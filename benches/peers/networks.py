"""Time other libraries on the discrete networks; prints one JSON line per workload and peer.

Workloads, and what one operation is:

  marginals/NET        enter one reference case's evidence and read every posterior marginal
  marginals_fixed/NET  the same, but the observed variables stay fixed and only their values change
  mpe/NET              enter one reference case's evidence and find the most probable explanation
  load/NET             parse the plain BIF text and build the junction tree
  sample/NET           draw one joint sample (timed in batches)
  mle/alarm            fit every table to 1,000,000 complete rows already in memory
  mle_csv/alarm        the same, starting from a CSV file
  em/alarm             one EM iteration over 10,000 rows with 20% of the cells missing

`--only` takes workloads (`mpe/alarm`), kinds (`mpe`) or networks (`alarm`). A time is the median
over whole passes through the inputs; `cpu_seconds_per_op` is the mean processor time, which a busy
machine disturbs less. `cases` appears when a peer could answer only some of the inputs.
A peer that fails or overruns gets `seconds_per_op: null` and an `error`.
The packages are pinned in requirements.txt, and cases.py makes the reference cases.
"""

from __future__ import annotations

import argparse
import gzip
import importlib
import json
import logging
import multiprocessing
import os
import re
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ.get("GPM_DATA", "../shared")).resolve()
SMALL = ["asia", "sachs", "child", "alarm"]
MEDIUM = ["insurance", "hepar2", "win95pts", "hailfinder", "andes", "pigs", "pathfinder"]
# `link` is absent: pyAgrum's junction tree for it has 1.3e9 entries.
LARGE = ["munin", "diabetes", "mildew", "barley"]
ENGINES = {"pyagrum-lazy": "LazyPropagation", "pyagrum-shafer-shenoy": "ShaferShenoyInference"}
EM_ROWS = 10_000
MIN_SECONDS = 0.25
JOB_LIMIT_SECONDS = 60
TIME_KEYS = ("seconds_per_op", "cpu_seconds_per_op")

Result = dict[str, Any]


@dataclass
class Subject:
    """One network, loaded on demand into whichever library asks for it."""

    name: str
    scratch: Path

    @cached_property
    def bif(self) -> str:
        plain = FOLDER / "data" / "networks" / f"{self.name}.bif"
        raw = plain.read_bytes() if plain.exists() else gzip.decompress(plain.with_suffix(".bif.gz").read_bytes())
        (copy := self.scratch / plain.name).write_text(self.rename(raw.decode()))
        return str(copy)

    def rename(self, text: str) -> str:
        """pyAgrum's reader refuses some of the state names in `child`, such as `<7.5`."""
        if self.name != "child":
            return text
        awkward = r"[<>]=?[\d.]+|12\+|\d+-\d+(_days)?|Asy/Patchy?|Transp\."
        return re.sub(awkward, lambda match: "s" + match[0].encode().hex(), text)

    @cached_property
    def evidence(self) -> list[dict[str, str]]:
        text = (FOLDER / "reference" / "networks" / f"{self.name}.json").read_text()
        return [case["evidence"] for case in json.loads(self.rename(text))["cases"]]

    @cached_property
    def agrum(self) -> Any:
        import pyagrum as gum

        return gum.loadBN(self.bif)

    @cached_property
    def pgmpy(self) -> Any:
        from pgmpy.readwrite import BIFReader

        return BIFReader(self.bif).get_model()

    def indexed(self, evidence: dict[str, str]) -> dict[int, int]:
        bn = self.agrum
        return {bn.idFromName(v): bn.variable(v).labels().index(s) for v, s in evidence.items()}

    def rows(self, count: int) -> Any:
        """Forward samples as a data frame of categorical columns."""
        import numpy as np
        import pandas as pd

        bn, rng = self.agrum, np.random.default_rng(0)
        codes: dict[str, Any] = {}
        for node in bn.topologicalOrder():
            name, *parents = bn.cpt(node).names
            cumulative = bn.cpt(node).toarray().cumsum(-1)[tuple(codes[p] for p in reversed(parents))]
            codes[name] = (rng.random((count, 1)) * cumulative[..., -1:] >= cumulative).sum(-1).astype(np.int8)
        return pd.DataFrame({v: pd.Categorical.from_codes(c, bn.variable(v).labels()) for v, c in codes.items()})


def clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def measure(operation: Callable[[Any], object], inputs: Sequence[Any] = (None,), batch: int = 1) -> Result:
    passes: list[float] = []
    cpu_start = time.process_time()
    while sum(passes) < MIN_SECONDS:
        start = time.perf_counter()
        for item in inputs:
            operation(item)
        passes.append(time.perf_counter() - start)
    cpu, operations = time.process_time() - cpu_start, len(inputs) * batch
    return {
        "seconds_per_op": statistics.median(passes) / operations,
        "cpu_seconds_per_op": cpu / len(passes) / operations,
    }


def agrum_marginals(net: Subject, engine_name: str, fixed: bool) -> Result:
    import pyagrum as gum

    engine, nodes = getattr(gum, engine_name)(net.agrum), list(net.agrum.nodes())
    sets = net.evidence
    if fixed:
        sets = net.rows(len(sets))[list(sets[1])].to_dict("records")
        engine.setEvidence(net.indexed(sets[-1]))
        engine.makeInference()
    enter = engine.updateEvidence if fixed else engine.setEvidence

    def operation(evidence: dict[int, int]) -> None:
        enter(evidence)
        engine.makeInference()
        for node in nodes:
            if node not in evidence:
                engine.posterior(node)

    return measure(operation, [net.indexed(e) for e in sets])


def bayesian_cpp_marginals(net: Subject) -> Result:
    """A speed baseline only: in 0.1.3 this junction tree gives wrong marginals here (by 0.04 on asia).

    It works in single precision, and is the fastest engine found for the small networks.
    """
    from bayesian import JunctionTree, Potential, Variable

    bn = net.agrum
    variables = {n: Variable(n, bn.variable(n).name(), bn.variable(n).domainSize()) for n in bn.nodes()}
    tree = JunctionTree(
        [
            Potential(
                [variables[bn.idFromName(v)] for v in reversed(bn.cpt(n).names)], bn.cpt(n).toarray().ravel().tolist()
            )
            for n in bn.nodes()
        ]
    )

    def operation(case: tuple[dict[Any, int], list[list[Any]]]) -> None:
        tree.set_evidence(case[0])
        for scope in case[1]:
            tree.marginal(scope)

    cases = [
        ({variables[n]: state for n, state in seen.items()}, [[v] for n, v in variables.items() if n not in seen])
        for seen in map(net.indexed, net.evidence)
    ]
    return measure(operation, cases)


def pgmpy_marginals(net: Subject) -> Result:
    from pgmpy.inference import VariableElimination

    engine, nodes = VariableElimination(net.pgmpy), list(net.pgmpy.nodes())
    return measure(lambda e: [engine.query([v], e, show_progress=False) for v in nodes if v not in e], net.evidence)


def agrum_mpe(net: Subject) -> Result:
    """pyAgrum 3.3.1 raises on many evidence sets, so only those it answers are timed."""
    import pyagrum as gum

    engine = gum.LazyPropagation(net.agrum)

    def operation(evidence: dict[int, int]) -> None:
        engine.setEvidence(evidence)
        engine.mpe()

    answered = []
    for evidence in map(net.indexed, net.evidence):
        try:
            operation(evidence)
            answered.append(evidence)
        except gum.FatalError:
            engine = gum.LazyPropagation(net.agrum)
    cases = {"cases": f"{len(answered)}/{len(net.evidence)}"} if len(answered) < len(net.evidence) else {}
    return (measure(operation, answered) if answered else {"error": "mpe() raises on every case"}) | cases


def pgmpy_mpe(net: Subject) -> Result:
    from pgmpy.inference import VariableElimination

    engine, nodes = VariableElimination(net.pgmpy), list(net.pgmpy.nodes())
    return measure(lambda e: engine.map_query([v for v in nodes if v not in e], e, show_progress=False), net.evidence)


def toulbar2_mpe(net: Subject) -> Result:
    """A solver is good for one search only; building it is left out of the time."""
    import numpy as np
    import pytoulbar2

    bn, forbidden, times = net.agrum, 1e5, []
    for evidence in map(net.indexed, net.evidence):
        solver = pytoulbar2.CFN(ubinit=forbidden, resolution=7, verbose=-1)
        for node in range(bn.size()):
            solver.AddVariable(f"x{node}", range(bn.variable(node).domainSize()))
        for node in range(bn.size()):
            costs = np.minimum(-np.log(bn.cpt(node).toarray()), forbidden)
            if node in evidence:
                costs[..., np.arange(costs.shape[-1]) != evidence[node]] = forbidden
            solver.AddFunction([bn.idFromName(v) for v in reversed(bn.cpt(node).names)], costs.ravel().tolist())
        start = np.array(clocks())
        if solver.Solve() is None:
            return {"error": "no solution found"}
        times.append(clocks() - start)
    return dict(zip(TIME_KEYS, np.mean(times, axis=0), strict=True))


def agrum_load(net: Subject) -> Result:
    import pyagrum as gum

    def operation(path: str) -> None:
        bn = gum.loadBN(path)
        gum.LazyPropagation(bn).junctionTree()

    return measure(operation, [net.bif])


def pgmpy_load(net: Subject) -> Result:
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    return measure(lambda path: VariableElimination(BIFReader(path).get_model()), [net.bif])


def agrum_sample(net: Subject) -> Result:
    import pyagrum as gum

    batch = 500_000 // net.agrum.size()
    return measure(gum.BNDatabaseGenerator(net.agrum).drawSamples, [batch], batch)


def pgmpy_sample(net: Subject) -> Result:
    from pgmpy.sampling import BayesianModelSampling

    sampler, batch = BayesianModelSampling(net.pgmpy), 50_000
    return measure(lambda n: sampler.forward_sample(n, show_progress=False, n_jobs=1), [batch], batch)


def agrum_mle(net: Subject, from_csv: bool) -> Result:
    """A vanishing prior keeps pyAgrum from refusing parent states that never occur."""
    import pyagrum as gum

    path = net.scratch / "complete.csv"
    if not path.exists():
        net.rows(1_000_000).to_csv(path, index=False)

    def load() -> Any:
        return gum.BNLearner(str(path), net.agrum).useSmoothingPrior(1e-9)

    loaded: Any = None if from_csv else load()
    return measure(lambda _: (load() if from_csv else loaded).learnParameters(net.agrum.dag()))


def pgmpy_mle(net: Subject) -> Result:
    from pgmpy.models import DiscreteBayesianNetwork

    edges = list(net.pgmpy.edges())
    return measure(lambda frame: DiscreteBayesianNetwork(edges).fit(frame), [net.rows(1_000_000)])


def numpy_mle(net: Subject) -> Result:
    """Hand-written counting over byte columns, as a floor for what a library can do."""
    import numpy as np

    frame, bn = net.rows(1_000_000), net.agrum
    codes = {v: frame[v].cat.codes.to_numpy().astype(np.uint8) for v in frame}
    families = [[(v, bn.variable(v).domainSize()) for v in reversed(bn.cpt(n).names)] for n in bn.nodes()]
    assert all(bn.cpt(n).domainSize() <= 256 for n in bn.nodes())

    def operation(_: None) -> None:
        for family in families:
            index, size = np.uint8(0), 1
            for v, k in family:
                index, size = index * np.uint8(k) + codes[v], size * k
            counts = np.bincount(index, minlength=size).reshape(-1, k)
            counts / counts.sum(1, keepdims=True)

    return measure(operation)


def incomplete_rows(net: Subject, count: int) -> Any:
    import numpy as np

    frame = net.rows(count)
    return frame.mask(np.random.default_rng(1).random(frame.shape) < 0.2)


def agrum_em(net: Subject) -> Result:
    """Three iterations less one, halved, to leave out set-up. Scaled up: the full table takes too long."""
    import numpy as np
    import pyagrum as gum

    count, path = 250, net.scratch / "incomplete.csv"
    incomplete_rows(net, count).to_csv(path, index=False, na_rep="?")

    def run(iterations: int) -> Any:
        learner = gum.BNLearner(str(path), net.agrum).useSmoothingPrior(1e-9)
        learner.useEMWithDiffCriterion(1e-12, 0.1).EMsetMaxIter(iterations)
        start = np.array(clocks())
        learner.learnParameters(net.agrum)
        return clocks() - start

    return dict(zip(TIME_KEYS, (run(3) - run(1)) / 2 * EM_ROWS / count, strict=True)) | {"scaled_from_rows": count}


def einsum_em(net: Subject) -> Result:
    """Hand-written EM: one tensor contraction per table, over all rows at once."""
    import numpy as np
    import opt_einsum

    frame, bn = incomplete_rows(net, EM_ROWS), net.agrum
    row, subscripts, operands = opt_einsum.get_symbol(bn.size()), [], []
    for node in bn.nodes():
        names, table = bn.cpt(node).names, bn.cpt(node).toarray()
        indicator = np.vstack([np.eye(table.shape[-1]), np.ones(table.shape[-1])])
        subscripts.append(row + "".join(opt_einsum.get_symbol(bn.idFromName(v)) for v in reversed(names)))
        operands.append((table, indicator[frame[names[0]].cat.codes].reshape(EM_ROWS, *[1] * (len(names) - 1), -1)))
    shapes = [(EM_ROWS, *table.shape) for table, _ in operands]
    plans = []
    for output in subscripts:
        equation = ",".join(subscripts) + "->" + output
        # The order is chosen without the row index, which would mislead the greedy search.
        path, _ = opt_einsum.contract_path(equation.replace(row, ""), *(t for t, _ in operands), optimize="greedy")
        plans.append(opt_einsum.contract_expression(equation, *shapes, optimize=path))

    def operation(_: None) -> None:
        local = [table * seen for table, seen in operands]
        for plan, (table, _seen) in zip(plans, operands, strict=True):
            joint = plan(*local).reshape(EM_ROWS, -1)
            counts = (1 / joint.sum(1) @ joint).reshape(table.shape)
            counts / counts.sum(-1, keepdims=True)

    return measure(operation)


def jobs() -> Iterator[tuple[str, str, str, Callable[[Subject], Result]]]:
    """Yield (kind, network, peer, timing function)."""
    for name in SMALL + MEDIUM + LARGE:
        for peer, engine in ENGINES.items():
            yield "marginals", name, peer, partial(agrum_marginals, engine_name=engine, fixed=False)
            if name not in LARGE:
                yield "marginals_fixed", name, peer, partial(agrum_marginals, engine_name=engine, fixed=True)
        yield "load", name, "pyagrum", agrum_load
        if name not in LARGE:
            yield "marginals", name, "bayesian-cpp", bayesian_cpp_marginals
            yield "mpe", name, "pyagrum-lazy", agrum_mpe
            if find_spec("pytoulbar2"):
                yield "mpe", name, "toulbar2", toulbar2_mpe
        if name in SMALL:
            yield "marginals", name, "pgmpy", pgmpy_marginals
    yield "load", "alarm", "pgmpy", pgmpy_load
    for name in ("asia", "sachs"):
        yield "mpe", name, "pgmpy", pgmpy_mpe
    for name in ("asia", "alarm", "hepar2", "pigs"):
        yield "sample", name, "pyagrum", agrum_sample
    for name in ("asia", "alarm"):
        yield "sample", name, "pgmpy", pgmpy_sample
    yield "mle", "alarm", "pyagrum", partial(agrum_mle, from_csv=False)
    yield "mle", "alarm", "pgmpy", pgmpy_mle
    yield "mle", "alarm", "numpy", numpy_mle
    yield "mle_csv", "alarm", "pyagrum", partial(agrum_mle, from_csv=True)
    yield "em", "alarm", "pyagrum", agrum_em
    yield "em", "alarm", "numpy", einsum_em


def isolated(job: Callable[[], Result]) -> Result:
    """Run in a child process, so that a crash or an overrun costs only its own line."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def work() -> None:
        try:
            sender.send(job())
        except Exception as error:
            sender.send({"error": type(error).__name__})

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(JOB_LIMIT_SECONDS)
    status = child.exitcode
    child.kill()
    if receiver.poll():
        return receiver.recv()
    return {"error": "time limit" if status is None else f"exit status {status}"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    chosen = [j for j in jobs() if not args.only or {j[0], j[1], f"{j[0]}/{j[1]}"} & set(args.only)]
    if not chosen:
        parser.error("--only matches no workload")

    # The libraries read these when first imported, which is why every import of them is local.
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(args.threads)))
    importlib.import_module("pyagrum").setNumberOfThreads(args.threads)
    with warnings.catch_warnings(record=True):
        for module in ("pandas", "pgmpy.inference", "pgmpy.readwrite", "pgmpy.sampling"):
            importlib.import_module(module)
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    with tempfile.TemporaryDirectory() as scratch:
        for kind, name, peer, function in chosen:
            line = {"workload": f"{kind}/{name}", "peer": peer, "threads": args.threads, "seconds_per_op": None}
            print(json.dumps(line | isolated(partial(function, Subject(name, Path(scratch))))), flush=True)


if __name__ == "__main__":
    main()

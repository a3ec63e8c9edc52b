#!/usr/bin/env python3
"""Make the timed cases of the discrete networks, with exact answers from pyAgrum.

    cases.py [--seed N] [--out FOLDER] [NETWORK ...]      no NETWORK means all that are timed

It reads GPM_DATA/data/networks/NETWORK.bif or .bif.gz, and writes NETWORK.json in GPM_DATA/reference/networks,
where the benchmarks look. A file that is there already is kept. The packages are pinned in requirements.txt.

The first case has no evidence. Each other observes a fifth of the variables of one forward sample, mostly leaves.
"""

from __future__ import annotations

import argparse
import gzip
import itertools
import json
import math
import random
import re
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from networks import FOLDER, LARGE, MEDIUM, SMALL

SHARE_OBSERVED = 0.2
# The share of the observed variables that are leaves, if there are as many.
SHARE_OF_LEAVES = 0.8


@dataclass
class Variable:
    states: list[str]
    parents: list[str]
    # The probabilities of its states, for each joint state of the parents.
    rows: dict[tuple[str, ...], list[float]]


Network = dict[str, Variable]


def items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def read(path: Path) -> Network:
    """A BIF file as bnlearn writes it, with each row divided by its sum. pyAgrum's reader keeps only 7 digits."""
    raw = path.read_bytes()
    text = (gzip.decompress(raw) if path.suffix == ".gz" else raw).decode()
    declarations = re.findall(r"variable (\S+) \{\s*type discrete \[ \d+ \] \{(.*?)\}", text)
    network = {name: Variable(items(states), [], {}) for name, states in declarations}
    for name, parents, body in re.findall(r"probability \( (\S+) (?:\| (.*?) )?\) \{(.*?)\}", text, re.DOTALL):
        network[name].parents = items(parents)
        for states, numbers in re.findall(r"(?:table|\((.*?)\)) (.*?);", body):
            row = [float(number) for number in items(numbers)]
            total = sum(row)
            network[name].rows[tuple(items(states))] = [p / total for p in row]
    return network


def draw_evidence(network: Network, rng: random.Random) -> dict[str, str]:
    sample: dict[str, str] = {}
    for name in TopologicalSorter({name: variable.parents for name, variable in network.items()}).static_order():
        variable = network[name]
        row = variable.rows[tuple(sample[parent] for parent in variable.parents)]
        sample[name] = rng.choices(variable.states, row)[0]

    count = max(1, round(SHARE_OBSERVED * len(network)))
    parents = {parent for variable in network.values() for parent in variable.parents}
    leaves = [name for name in network if name not in parents]
    observed = rng.sample(leaves, min(len(leaves), round(SHARE_OF_LEAVES * count)))
    observed += rng.sample([name for name in network if name not in observed], count - len(observed))
    return {name: sample[name] for name in observed}


def to_agrum(network: Network) -> Any:
    import pyagrum as gum

    bn = gum.BayesNet()
    for name, variable in network.items():
        bn.add(gum.RangeVariable(name, name, 0, len(variable.states) - 1))
    for name, variable in network.items():
        # The parent that is added first changes fastest.
        for parent in reversed(variable.parents):
            bn.addArc(parent, name)
        joint_states = itertools.product(*(network[parent].states for parent in variable.parents))
        bn.cpt(name).fillWith([p for states in joint_states for p in variable.rows[states]])
    return bn


def ln_best_joint(bn: Any, evidence: dict[str, int]) -> float:
    """Max-product elimination on pyAgrum's tables. Its own `mpe` raises on many of these cases."""
    import pyagrum as gum

    tables = [bn.cpt(node) for node in bn.nodes()]
    for name, state in evidence.items():
        indicator = [float(other == state) for other in range(bn.variable(name).domainSize())]
        tables.append(gum.Tensor().add(bn.variable(name)).fillWith(indicator))
    ln_best = 0.0
    for node in gum.JunctionTreeGenerator().eliminationOrder(bn):
        name = bn.variable(node).name()
        bucket = [table for table in tables if name in table.names]
        tables = [table for table in tables if name not in table.names]
        product = math.prod(bucket[1:], start=bucket[0])
        ln_best += math.log(product.max())
        if product.nbrDim() > 1:
            tables.append(product.maxOut([name]).scale(1 / product.max()))
    return ln_best


def answer(network: Network, bn: Any, evidence: dict[str, str]) -> dict[str, Any]:
    import pyagrum as gum

    indexed = {name: network[name].states.index(state) for name, state in evidence.items()}
    engine = gum.ShaferShenoyInference(bn)
    engine.setEvidence(indexed)
    engine.makeInference()
    marginals = {
        name: dict(zip(variable.states, engine.posterior(name).tolist(), strict=True))
        for name, variable in network.items()
        if name not in evidence
    }
    return {
        "evidence": evidence,
        "ln_evidence": math.log(engine.evidenceProbability()) if evidence else 0.0,
        "marginals": marginals,
        "map": {"ln_joint": ln_best_joint(bn, indexed)},
    }


def make(name: str, seed: int) -> dict[str, Any]:
    plain = FOLDER / "data" / "networks" / f"{name}.bif"
    path = plain if plain.exists() else plain.with_suffix(".bif.gz")
    network = read(path)
    bn = to_agrum(network)
    rng = random.Random(f"{seed}/{name}")
    observed_cases = 3 if name in [*LARGE, "pigs"] else 7
    evidence = [{}, *(draw_evidence(network, rng) for _ in range(observed_cases))]
    return {"network": name, "file": path.name, "seed": seed, "cases": [answer(network, bn, e) for e in evidence]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("networks", nargs="*", default=[*SMALL, *MEDIUM, *LARGE])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=FOLDER / "reference" / "networks")
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name in arguments.networks:
        path = arguments.out / f"{name}.json"
        if path.exists():
            print(f"kept {path}")
        else:
            path.write_text(json.dumps(make(name, arguments.seed)) + "\n")
            print(f"wrote {path}")


if __name__ == "__main__":
    main()

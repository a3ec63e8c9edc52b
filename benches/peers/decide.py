"""Time pyAgrum on influence diagrams.

    python decide.py [--only decide/DIAGRAM ...]

One JSON line is printed for each workload: {workload, peer, seconds_per_op}. The diagrams are those of
GPM_DATA/reference/decisions.json. An operation plans and solves one, which gives every policy and the maximum expected
utility. The packages are pinned in requirements.txt.
"""

from __future__ import annotations

import argparse
import json
import math
from functools import partial
from typing import Any

from networks import FOLDER, Result, isolated, measure


def pyagrum(case: dict[str, Any]) -> Result:
    import pyagrum as gum
    from pyagrum import influence_diagram

    gum.setNumberOfThreads(1)
    diagram = influence_diagram.InfluenceDiagram()
    for node in case["nodes"]:
        name, kind = node["name"], node["kind"]
        variable = gum.LabelizedVariable(name, "", 1 if kind == "utility" else node["states"])
        getattr(diagram, f"add{kind.title()}Node")(variable)
        # The parent that is added first changes fastest.
        for parent in node["parents"][::-1]:
            diagram.addArc(parent, name)
        if kind == "chance":
            diagram.cpt(name).fillWith(node["table"])
        elif kind == "utility":
            diagram.utility(name).fillWith(node["table"])

    def solve(_: None) -> float:
        engine = influence_diagram.ShaferShenoyLIMIDInference(diagram)
        engine.makeInference()
        return float(engine.MEU()["mean"])

    assert math.isclose(solve(None), case["meu"])
    return measure(solve)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", metavar="WORKLOAD", default=["decide/used_car"])
    diagrams = json.loads((FOLDER / "reference" / "decisions.json").read_text())["diagrams"]
    for workload in parser.parse_args().only:
        line = {"workload": workload, "peer": "pyagrum", "seconds_per_op": None}
        print(json.dumps(line | isolated(partial(pyagrum, diagrams[workload.removeprefix("decide/")]))), flush=True)


if __name__ == "__main__":
    main()

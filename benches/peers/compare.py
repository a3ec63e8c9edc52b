#!/usr/bin/env python3
"""Time gpm beside the fastest peer on each workload of targets.csv. Run from the project's root.

    compare.py [--goal] [NAME ...]      NAME is a group or a workload; none means all

The ratio is the fastest peer's time over gpm's, one thread each, both measured now. The exit status
is 1 if a ratio is below its floor (or, with --goal, its goal). The first run installs the peers.
The data is found through GPM_DATA; docs/performance.md says where it comes from.

gpm's side is `cargo bench --features reference-data --bench workloads -- WORKLOAD ...`, which prints
one JSON line per workload: {"workload": ..., "seconds_per_op": ...}. An operation is what
the peer's script in this folder says it is, on the same inputs.
Two kinds have no peer of their own:

    typed/NET   marginals/NET through a `model!` import
    batch/NET   the same for 4,096 cases in one call (the reference cases, repeated), per case

The benchmark checks its answers before it times them, and never reuses one between operations.
`load` includes making the plan that `marginals` then uses. The timed evidence repeats a few patterns
of observed variables; the benchmark's `unseen/NET` times patterns that are new.
"""

from __future__ import annotations

import argparse
import csv
import json
import math
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = Path.home() / ".cache" / "gpm-peers"

Line = dict[str, Any]


def interpreter(requirements: str) -> str:
    folder = ENVIRONMENTS / requirements.removesuffix(".txt")
    wanted, stamp = (HERE / requirements).read_text(), folder / "installed.txt"
    if not stamp.exists() or stamp.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", "--clear", str(folder)], check=True)
        subprocess.run([str(folder / "bin" / "pip"), "install", "-q", "-r", str(HERE / requirements)], check=True)
        stamp.write_text(wanted)
    return str(folder / "bin" / "python")


def timings(command: list[str]) -> list[Line]:
    # OpenBLAS must pick its own kernel, or numpy is timed below its best.
    environment = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    environment |= {"RAYON_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"failed: {' '.join(command)}")
    lines = (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))
    return [line for line in lines if line.get("seconds_per_op") and "cases" not in line]


def peer_command(group: str, workload: str) -> list[str]:
    if group in ("structure", "explain", "decide", "hierarchies"):
        script = f"{group}.py"
    elif "/" in workload:
        script = "networks.py"
    elif workload.startswith(("graph_cut", "expansion", "bp_", "gibbs", "crf_")):
        script = "fields.py"
    elif workload.startswith("fit_"):
        script = "fits.py"
    else:
        script = "chains.py"
    if group == "hierarchies":
        requirements = "requirements-topics.txt"
    elif workload.startswith("bp_"):
        requirements = "requirements-pgmax.txt"
    else:
        requirements = "requirements.txt"
    return [interpreter(requirements), str(HERE / script), "--only"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--goal", action="store_true")
    args = parser.parse_args()
    with open(HERE / "targets.csv", newline="") as handle:
        targets = list(csv.DictReader(handle))
    if unknown := set(args.names) - {row[key] for row in targets for key in ("group", "workload")}:
        parser.error(f"not in targets.csv: {', '.join(sorted(unknown))}")
    rows = [row for row in targets if not args.names or {row["group"], row["workload"]} & set(args.names)]

    bench = ["cargo", "bench", "-q", "--features", "reference-data", "--bench", "workloads", "--"]
    ours = {line["workload"]: line["seconds_per_op"] for line in timings(bench + [row["workload"] for row in rows])}
    runs: dict[tuple[str, ...], set[str]] = {}
    for row in rows:
        row["against"] = row["against"] or row["workload"]
        runs.setdefault(tuple(peer_command(row["group"], row["against"])), set()).add(row["against"])
    peers = [line for command, workloads in runs.items() for line in timings([*command, *sorted(workloads)])]

    level, short = "goal" if args.goal else "floor", []
    print(f"{'workload':28}{'gpm s':>10}{'peer s':>10}  {'fastest peer':24}{'ratio':>8}{'floor':>7}{'goal':>7}")
    for row in rows:
        rivals = [(line["seconds_per_op"], line["peer"]) for line in peers if line["workload"] == row["against"]]
        theirs, peer = min(rivals, default=(math.nan, "none ran"))
        mine = ours.get(row["workload"], math.nan)
        ratio = theirs / mine
        print(f"{row['workload']:28}{mine:10.3g}{theirs:10.3g}  {peer:24}{ratio:8.1f}{row['floor']:>7}{row['goal']:>7}")
        if not ratio >= float(row[level]):
            short.append(f"{row['workload']} {ratio:.1f}/{row[level]}")
    print(
        f"{len(rows) - len(short)} of {len(rows)} at their {level}" + (f"; short: {', '.join(short)}" if short else "")
    )
    sys.exit(bool(short))


if __name__ == "__main__":
    main()

"""Time Ablative beside its peers, and check that they agree. Prints Markdown."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

from benchmarks.contestants import changes
from benchmarks.interfaces import analyses, reading
from benchmarks.measuring import measure, run_arguments, snakemake_arguments
from benchmarks.workloads import PEERS, WORKLOADS, folds

EXACT_TOOLS = ("command", "loop")  # the others keep one seed for all folds
EXTRAS = {"analyses": analyses, "reading": reading}
AGREEMENT = 1e-6  # of the target's variance


def in_process(name, tool):
    run = measure("-m", "benchmarks.contestants", name, tool)
    return run and run | json.loads(run["output"].splitlines()[-1])


def by_command(workload):
    X, y = workload.table()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        X.assign(target=y, fold=folds(len(y))).to_parquet(folder / "table.parquet")
        del X
        (folder / "model.joblib").write_bytes(cloudpickle.dumps(workload.model()))
        ablate = {
            "features": workload.job == "features",
            "stages": workload.job == "members",
            "redundancy": False,
        }
        config = {
            "data": "table.parquet",
            "target": "target",
            "model": "model.joblib",
            "split": {"column": "fold"},
        }
        (folder / "config.yaml").write_text(
            json.dumps(config | {"ablate": ablate, "simplify": workload.job == "simplify"})
        )
        plainly = measure(*snakemake_arguments(folder / "config.yaml"))
        shutil.rmtree(folder / "results")
        command = run_arguments(folder / "config.yaml")
        if (run := measure(*command)) is None:
            return None
        run["snakemake"] = plainly["seconds"]
        run["rerun"] = measure(*command)["seconds"]
        if workload.job == "simplify":
            return run | {
                "answer": json.loads((folder / "results/simplified/summary.json").read_text())[
                    "features"
                ]
            }
        rms = json.loads((folder / "results/summary.json").read_text())["baseline"]["rms"]
        return run | {"answer": changes(pd.read_csv(folder / "results/contributions.csv"), rms)}


def agreement(workload, runs):
    X, y = workload.table()
    if workload.job == "simplify":
        fresh_X, fresh_y = workload.table(seed=1)
        kept = {tool: run["answer"] for tool, run in runs.items() if tool != "command"}
        errors = {
            t: root_mean_squared_error(fresh_y, workload.model().fit(X[k], y).predict(fresh_X[k]))
            for t, k in kept.items()
        }
        return "; ".join(
            f"{tool}: {len(kept[tool])} features, fresh RMS {errors[tool]:.3f}" for tool in kept
        )
    ours = runs["api"]["answer"]
    gaps = {
        tool: max(abs(run["answer"][part] - ours[part]) for part in ours) / y.var()
        for tool, run in runs.items()
    }
    for tool in EXACT_TOOLS:
        if gaps.get(tool, 0) > AGREEMENT:
            raise SystemExit(f"{workload.title}: {tool} differs from the API by {gaps[tool]:.1e}")
    return ", ".join(f"{tool} {gap:.0e}" for tool, gap in gaps.items() if tool != "api")


def row(name, wanted_peers):
    workload = WORKLOADS[name]
    runs = {"api": in_process(name, "api"), "command": by_command(workload)}
    if not all(runs.values()):
        raise SystemExit(f"{workload.title}: Ablative failed")
    peers = {tool: in_process(name, tool) for tool in workload.peers if tool in wanted_peers}
    fastest = min((run["seconds"] for run in peers.values() if run), default=None)

    def timing(run):
        return f"{run['seconds']:.1f} s, {run['memory'] / 1e9:.1f} GB" if run else "fails"

    cells = [workload.title, "; ".join(f"{tool} {timing(run)}" for tool, run in peers.items())]
    cells += [
        timing(run) + (f", **{fastest / run['seconds']:.3g}×**" if fastest else "")
        for run in runs.values()
    ]
    cells += [
        *(f"{runs['command'][key]:.1f} s" for key in ("snakemake", "rerun")),
        agreement(workload, runs | {t: r for t, r in peers.items() if r}),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*WORKLOADS, *EXTRAS])
    parser.add_argument("--peers", nargs="*", default=[*PEERS, "selector"], help="only these")
    options = parser.parse_args()
    print("| Workload | Peers | API | `ablative run` | `snakemake` | Rerun | Largest difference |")
    print("|---" * 7 + "|")
    for name in options.names:
        try:
            print(
                f"\n{EXTRAS[name]()}" if name in EXTRAS else row(name, options.peers),
                flush=True,
            )
        except FileNotFoundError as error:
            print(
                f"| {WORKLOADS[name].title} | skipped: set ABLATIVE_REAL_DATA to the folder of"
                f" {Path(error.filename).name} ||||||"
            )
    imports = np.median(
        [measure("-c", "import sklearn.ensemble, pandas")["seconds"] for _ in range(5)]
    )
    print(f"\nImporting scikit-learn and pandas: {imports:.1f} s.")


if __name__ == "__main__":
    main()

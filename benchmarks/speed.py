"""Time Ablative beside its peers, and check that they agree. Prints Markdown."""

import argparse
import json
import shutil
import statistics
import tempfile
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.metrics import root_mean_squared_error

from benchmarks.contestants import changes
from benchmarks.interfaces import analyses, reading
from benchmarks.measuring import measure, run_arguments, snakemake_arguments
from benchmarks.workloads import EVERYDAY, EVERYDAY_TARGET, KHAN_SECONDS, PEERS, WORKLOADS, folds

CHECKED_TOOLS = ("command", "loop")  # the others keep one seed for all folds
PANEL = "everyday"
SHORT_SECONDS, SHORT_RUNS = 4, 3
OTHERS = [name for name in WORKLOADS if name not in {*EVERYDAY, "khan"}]
EXTRAS = {"analyses": analyses, "reading": reading}


def in_process(name, tool):
    """A short run is easily disturbed, so it is the median of several."""
    runs = []
    while len(runs) < SHORT_RUNS and not (runs and runs[0]["seconds"] > SHORT_SECONDS):
        if (run := measure("-m", "benchmarks.contestants", name, tool)) is None:
            return None
        runs.append(run | json.loads(run["output"].splitlines()[-1]))
    return sorted(runs, key=lambda run: run["seconds"])[len(runs) // 2]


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
    for tool in CHECKED_TOOLS:
        if gaps.get(tool, 0) > workload.agreement:
            raise SystemExit(f"{workload.title}: {tool} differs from the API by {gaps[tool]:.1e}")
    return ", ".join(f"{tool} {gap:.0e}" for tool, gap in gaps.items() if tool != "api")


def timing(run):
    return f"{run['seconds']:.2f} s, {run['memory'] / 1e9:.1f} GB" if run else "fails"


def timings(runs):
    return "; ".join(f"{tool} {timing(run)}" for tool, run in runs.items())


def run_peers(name, wanted):
    """Each peer's run, and the least of their seconds."""
    peers = {tool: in_process(name, tool) for tool in WORKLOADS[name].peers if tool in wanted}
    return peers, min((run["seconds"] for run in peers.values() if run), default=None)


def run_api(name):
    WORKLOADS[name].table()  # here, a missing file says which it is
    if (run := in_process(name, "api")) is None:
        raise SystemExit(f"{WORKLOADS[name].title}: Ablative failed")
    return run


def against(target, is_met):
    return f"{target}, {'met' if is_met else '**missed**'}"


def everyday(wanted_peers):
    """The API on the models that most people use, against each one's target."""
    yield "| Workload | Peers | API | Speed-up | Target | Largest difference |"
    yield "|---" * 6 + "|"
    ratios, over_loop = [], []
    for name, workload in EVERYDAY.items():
        ours, (peers, fastest) = run_api(name), run_peers(name, wanted_peers)
        cells = [workload.title, timings(peers), timing(ours), "", ""]
        if peers.get("loop"):
            over_loop.append(peers["loop"]["seconds"] / ours["seconds"])
        if fastest:
            ratios.append(ratio := fastest / ours["seconds"])
            cells[3:] = (
                f"**{ratio:.3g}×**",
                against(f"{workload.target}×", ratio >= workload.target),
            )
        gaps = agreement(workload, {"api": ours} | {t: run for t, run in peers.items() if run})
        yield f"| {' | '.join([*cells, gaps])} |"
    if len(ratios) == len(EVERYDAY):
        mean = statistics.geometric_mean(ratios)
        verdict = against(f"{EVERYDAY_TARGET}×", mean >= EVERYDAY_TARGET)
        yield f"| **Geometric mean** | | | **{mean:.3g}×** | {verdict} | |"
    if len(over_loop) == len(EVERYDAY):
        mean = statistics.geometric_mean(over_loop)
        yield f"| The same, over the loop alone | | | {mean:.3g}× | | |"
    khan = run_api("khan")
    verdict = against(f"{KHAN_SECONDS} s", khan["seconds"] < KHAN_SECONDS)
    yield f"| {WORKLOADS['khan'].title} | | {timing(khan)} | | {verdict} | |"


def row(name, wanted_peers):
    workload = WORKLOADS[name]
    runs = {"api": run_api(name), "command": by_command(workload)}
    if not runs["command"]:
        raise SystemExit(f"{workload.title}: Ablative failed")
    peers, fastest = run_peers(name, wanted_peers)
    cells = [workload.title, timings(peers)]
    cells += [
        timing(run) + (f", **{fastest / run['seconds']:.3g}×**" if fastest else "")
        for run in runs.values()
    ]
    cells += [
        *(f"{runs['command'][key]:.1f} s" for key in ("snakemake", "rerun")),
        agreement(workload, runs | {t: r for t, r in peers.items() if r}),
    ]
    return f"| {' | '.join(cells)} |"


def skipped(error):
    return f"skipped: set ABLATIVE_REAL_DATA to the folder of {Path(error.filename).name}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[PANEL, *OTHERS, *EXTRAS])
    parser.add_argument("--peers", nargs="*", default=[*PEERS, "selector"], help="only these")
    options = parser.parse_args()
    names = [name for name in options.names if name != PANEL]
    if PANEL in options.names:
        try:
            for line in everyday(options.peers):
                print(line, flush=True)
        except FileNotFoundError as error:
            print(f"The everyday panel is {skipped(error)}.")
    if names:
        print()
        print(
            "| Workload | Peers | API | `ablative run` | `snakemake` | Rerun | Largest difference |"
        )
        print("|---" * 7 + "|")
    for name in names:
        try:
            print(
                f"\n{EXTRAS[name]()}" if name in EXTRAS else row(name, options.peers),
                flush=True,
            )
        except FileNotFoundError as error:
            print(f"| {WORKLOADS[name].title} | {skipped(error)} ||||||")
    imports = np.median(
        [measure("-c", "import sklearn.ensemble, pandas")["seconds"] for _ in range(5)]
    )
    print(f"\nImporting scikit-learn and pandas: {imports:.1f} s.")


if __name__ == "__main__":
    main()

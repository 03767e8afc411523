"""Checking a results folder against its manifest, and all that it says against its predictions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa

from ablative.common.errors import InputError, cause, listing
from ablative.config.schema import Config, ExperimentConfig, ExperimentOptions, Options
from ablative.records.origin import Origin
from ablative.records.report import Report
from ablative.results.loading import Damaged, read_origin, read_report
from ablative.results.manifest import wording_digest
from ablative.results.predictions import Predictions
from ablative.results.runs import read_runs
from ablative.runtime import layout
from ablative.runtime.provenance import file_digest
from ablative.verification import pages
from ablative.verification.numbers import differences, recomputed
from ablative.verification.recommendation import recommendation_faults
from ablative.verification.settings import contradictions, experiment_contradictions
from ablative.verification.splits import design_faults


@dataclass
class Verification:
    problems: list[str] = field(default_factory=list)  # each names a file
    remarks: list[str] = field(default_factory=list)
    inputs: dict[str, Path] = field(default_factory=dict)  # where each recorded path was found


def verify_folder(folder: Path, expected: str | None = None) -> Verification:
    """`expected` is the digest that the manifest must have."""
    found, digest = Verification(), file_digest(folder / layout.MANIFEST)
    if expected is not None and expected.strip().lower() != digest:
        found.problems.append(f"{layout.MANIFEST} has the digest {digest}, not '{expected}'.")
    try:
        origin = read_origin(folder)
        found.problems += _changed_outputs(folder, origin)
        found.remarks.append(f"Checked {len(origin.outputs)} files against the manifest {digest}.")
        _check_inputs(folder, origin, found)
        _check_content(folder, origin, found)
    except Damaged as damage:
        found.problems.append(str(damage))
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, pa.ArrowException) as failure:
        problem = f"The results cannot be recomputed from {layout.PREDICTIONS}: {cause(failure)}"
        found.problems.append(problem)
    return found


def _check_content(folder: Path, origin: Origin, found: Verification) -> None:
    report = read_report(folder)
    if report.format != origin.format:
        found.problems.append(f"{layout.SUMMARY} and {layout.MANIFEST} disagree on the format.")
    check = _check_experiment if "experiment" in origin.config else _check_table_study
    check(folder, origin, report, found)
    found.problems += recommendation_faults(report)
    _check_pages(folder, origin, report, found)


def _check_experiment(folder: Path, origin: Origin, report: Report, found: Verification) -> None:
    kind = ExperimentConfig if "output" in origin.config else ExperimentOptions
    options, studies = kind.model_validate(origin.config), read_runs(folder)
    found.problems += experiment_contradictions(options, report, studies)
    for own, stored in zip(report.studies, studies, strict=True):
        found.problems += contradictions(options, own, stored)
        found.problems += differences(own, recomputed(own, stored, {}), stored)
    found.remarks.append(
        f"Recomputed {sum(len(stored.positions) for stored in studies):,} sets of scores from the"
        " stored runs, and checked the seeds, the gate and the settings."
    )


def _check_table_study(folder: Path, origin: Origin, report: Report, found: Verification) -> None:
    stored = Predictions.load(folder, origin.format)
    options = (Config if "data" in origin.config else Options).model_validate(origin.config)
    found.problems += contradictions(options, report, stored)
    spec = options.split if isinstance(options, Config) else None
    for fault in dict.fromkeys(design_faults(report.design, spec, stored.scoring)):
        found.problems.append(f"{layout.SPLITS}: the splits {fault}.")
    found.problems += differences(report, recomputed(report, stored, {}), stored)
    if own := stored.settings.own_metrics:
        found.remarks.append(
            f"The numbers by {listing(own)} were not recomputed: your code runs only under --refit."
            if isinstance(options, Config)
            else f"The numbers by {listing(own)} were not recomputed: the folder lacks your code."
        )
    found.remarks.append(
        f"Recomputed {len(stored.positions):,} sets of scores from the stored predictions, and"
        " checked the splits, the gate and the settings."
    )


def _check_pages(folder: Path, origin: Origin, report: Report, found: Verification) -> None:
    found.problems += pages.plot_faults(folder, report)
    if origin.wording_digest == wording_digest():
        found.problems += pages.rewriting_faults(folder, report, origin)
        found.remarks.append("Checked the pages word for word.")
    else:
        found.problems += pages.reading_faults(folder, report)
        found.remarks.append(
            "Another version of Ablative wrote the pages, so only their answers and their parts'"
            " verdicts, deltas and intervals were checked."
        )


def _changed_outputs(folder: Path, origin: Origin) -> Iterator[str]:
    for name in layout.OUTPUTS:
        sha, listed = file_digest(folder / name), origin.outputs.get(name)
        if name == layout.MANIFEST or sha == listed:
            continue
        if sha is None:
            yield f"{name} is missing."
        else:
            yield f"{name} has changed." if listed else f"{name} is not in the manifest."


def _check_inputs(folder: Path, origin: Origin, found: Verification) -> None:
    for entry in origin.inputs:
        places = [(folder / entry.relative_path).resolve(), Path(entry.path)]
        if (path := next((place for place in places if place.is_file()), None)) is None:
            found.remarks.append(f"The input {entry.path} is not here, so it was not checked.")
        elif file_digest(path) != entry.sha256:
            found.problems.append(f"The input {path} has changed.")
        else:
            found.inputs[entry.path] = path

"""Retraining some variants, to see that the stored predictions are really theirs."""

import contextlib
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ablative.common.errors import RunError, listing
from ablative.config.load import metric_with_files_moved, model_file, validated
from ablative.config.schema import Config
from ablative.data.splits import Split
from ablative.engine.engine import Engine, ShortcutMismatch
from ablative.engine.promises import Promise, Terms, agree
from ablative.engine.study import Study
from ablative.engine.variant import H0, Fit, Variant
from ablative.records.origin import Origin
from ablative.records.report import BASELINE
from ablative.results.loading import read_origin, read_report
from ablative.results.predictions import Predictions
from ablative.runtime import layout
from ablative.stats.losses import Predicted
from ablative.studies.loading import load_study
from ablative.studies.opening import open_study
from ablative.verification.folder import Verification
from ablative.verification.numbers import differences, recomputed


def refit(folder: Path, found: Verification, count: int) -> None:
    """Retrain H0 and `count` variants, spread over the table, and hold each to its promise."""
    origin, report = read_origin(folder), read_report(folder)
    resources = report.resources_of
    config, home = _config_here(origin, found.inputs)
    stored = Predictions.load(folder, origin.format)
    with (
        contextlib.chdir(home),
        tempfile.TemporaryDirectory() as scratch,
        threadpool_limits(config.threads),
    ):
        engine, plan = open_study(load_study(config, home)[0], Path(scratch))
        study = engine.study
        if not _is_same_study(study, stored):
            found.problems.append(f"{layout.SPLITS}: the config gives other rows or splits.")
            return
        if own := study.own_metrics:
            stored = Predictions.load(folder, origin.format, own)
            found.problems += differences(report, recomputed(report, stored, own), stored)
            found.remarks.append(f"Then ran your {listing(own)}, and recomputed those numbers.")
        parts = [part for part in plan.parts if (part.kind, part.name) in stored.positions]
        spread = np.linspace(0, len(parts) - 1, min(count, len(parts))).round().astype(int)
        chosen = {BASELINE: H0} | {(parts[n].kind, parts[n].name): parts[n].variant for n in spread}
        for key, variant in chosen.items():
            terms = study.backend.terms(resources[key].method.split("+"))
            if not _retrains_alike(engine, variant, _by_split(study, stored.of(*key)), terms):
                problem = f"{layout.PREDICTIONS}: retraining '{key[1]}' gives other predictions."
                found.problems.append(problem)
    found.remarks.append(f"Retrained H0 and {len(chosen) - 1} variants.")


def _is_same_study(study: Study, stored: Predictions) -> bool:
    splits, scoring = study.design.splits, stored.scoring
    ours = [study.truth.values, study.truth.weights, study.design.clusters]
    ours += [*(split.train for split in splits), *(split.test for split in splits)]
    theirs = [scoring.truth.values, scoring.truth.weights, scoring.clusters]
    theirs += [*scoring.trains, *scoring.tests]
    pairs = zip(ours, theirs, strict=False)
    return len(ours) == len(theirs) and all(
        np.array_equal(np.asarray(a), np.asarray(b)) for a, b in pairs
    )


def _by_split(study: Study, said: Predicted) -> dict[Split, Fit]:
    """The stored predictions, with the labels and margins if a metric reads them."""
    reads, fits, start = {metric.reads for metric in study.metrics}, {}, 0
    for split in study.design.splits:
        own = said.take(start + np.arange(len(split.test)))
        labels = own.labels if "labels" in reads else None
        fits[split] = Fit(own.values, labels=labels, margins=own.margins)
        start += len(split.test)
    return fits


def _retrains_alike(engine: Engine, variant: Variant, said: dict[Split, Fit], terms: Terms) -> bool:
    truth, first = engine.study.truth, next(iter(said))

    def trained(split: Split, plain: bool) -> Fit:
        fit = engine.fit(split, variant, plain=plain)
        return replace(fit, labels=None) if said[first].labels is None else fit

    refit, quick = partial(trained, plain=True), partial(trained, plain=False)

    def is_as_promised(split: Split) -> bool:
        if terms.are_kept(truth, split, lambda _: said[split], refit):
            return True
        if agree(truth, said[split], refit(split)):  # the shortcut may have declined there
            return True
        # Beside an H0 that is at its optimum, a refit goes on to its own.
        return not quick(split).shortcuts and agree(truth, said[split], quick(split))

    try:
        if terms.promise != Promise.DISTRIBUTION or engine.study.backend.shortcuts_off:
            return all(map(is_as_promised, said))
        # Seed noise could hide a changed verdict, so the shortcut must repeat its digits too.
        repeats = all(agree(truth, fit, quick(split), terms.slack) for split, fit in said.items())
        return repeats and terms.are_kept(truth, first, quick, refit)
    except ShortcutMismatch:
        return False


def _config_here(origin: Origin, places: dict[str, Path]) -> tuple[Config, Path]:
    """The recorded config, pointing at the inputs where they are now."""
    if not origin.home or len(places) < len(origin.inputs):
        raise RunError(
            "--refit needs the study's table and model files, and they are not all here."
        )
    config, home = validated(Config, origin.config), Path(origin.home)
    given = config.as_json()
    for key in ("path", "test_path"):
        given["data"][key] = places.get(given["data"][key])
    if (source := config.model.source) and (file := model_file(source)):
        given["model"] = source.replace(str(file), str(places[str(file)]))
        home = home if home.is_dir() else places[str(file)].parent
    given["metric"] = metric_with_files_moved(config.metric, lambda f: places.get(str(f), f))
    return validated(Config, given), home if home.is_dir() else Path.cwd()

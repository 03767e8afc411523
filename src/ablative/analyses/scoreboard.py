"""Scoring against H0, and keeping track of every set of predictions behind a published number."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ablative.analyses.metrics import checked_scorer, unscorable
from ablative.common.errors import FitError, RunError
from ablative.data.splits import Design, Split
from ablative.engine.engine import Engine
from ablative.engine.store import Store
from ablative.engine.study import Study
from ablative.engine.variant import H0, Fit, Variant
from ablative.records.report import BASELINE
from ablative.records.scores import Kind, Scored, Verdict
from ablative.results.predictions import Predictions, SeriesInfo, Settings
from ablative.stats.interval import TAIL, Rules, Scorer, Scoring
from ablative.stats.losses import Predicted, Truth
from ablative.stats.recalibration import is_offset, recalibrated
from ablative.stats.verdict import Usage, score

Runs = list[tuple[Split, Variant]]


@dataclass(frozen=True)
class Series:
    """A model's predictions for each of the study's test folds."""

    kind: str
    part: str
    runs: Runs
    usage: Usage = field(default_factory=Usage)
    plain_runs: int = 0  # so many of the first are refits, with no shortcut


def predicted_by(truth: Truth, fits: Sequence[Fit]) -> Predicted:
    """The predictions of fits that succeeded, end to end."""
    return Predicted.joined(
        [
            truth.predicted(f.predictions, f.labels, f.margins)
            for f in fits
            if f.predictions is not None
        ]
    )


def predict(engine: Engine, splits: Iterable[Split], variant: Variant) -> Predicted | None:
    """The variant's predictions on the splits, or None if it cannot be trained or scored."""
    fits = []
    for split in splits:
        fits.append(engine.fit(split, variant))
        if fits[-1].failure:
            return None
    predicted = predicted_by(engine.study.truth, fits)
    return None if engine.study.metrics[0].objection(predicted) else predicted


def _scoring(
    study: Study, design: Design, tail: float = TAIL, recalibrate: bool = False
) -> Scoring:
    trains, tests = [s.train for s in design.splits], [s.test for s in design.splits]
    groups, options = design.structure.groups, study.options
    rules = Rules(
        tolerance=options.tolerance,
        tail=tail,
        recalibrate=recalibrate,
        groups=None if groups is None else int(groups.max()) + 1,
        can_repeat=not design.is_leave_one_out,
    )
    return Scoring(rules, study.metrics[0], study.truth, trains, tests, design.clusters)


def recalibrates(engine: Engine) -> bool:
    """Whether the study's models are scored after a shift of their log-odds."""
    study, truth = engine.study, engine.study.truth
    if not (truth.classes and study.options.recalibrate):
        return False
    if study.options.recalibrate == "auto" and all(m.reads != "values" for m in study.metrics):
        return False
    fits = [engine.fit(split, H0) for split in study.design.splits]
    probabilities, scoring = predicted_by(truth, fits).values, _scoring(study, study.design)
    if not (probabilities % 1).any():  # bare labels have no log-odds
        return False
    if study.options.recalibrate is True:
        return True
    offsets = [
        np.average(fit.training.values, axis=0, weights=truth.weights_of(split.train))
        - truth.mean_of(split.train)
        for split, fit in zip(study.design.splits, fits, strict=True)
        if fit.training
    ]
    offset = np.mean(offsets or [np.zeros_like(truth.rates)], axis=0)
    return is_offset(truth, scoring.rows, probabilities, scoring.class_rates, offset)


def scorer_for(engine: Engine, design: Design, tail: float = TAIL) -> Scorer:
    """A scorer that holds H0's predictions on the design's splits."""
    fits = [engine.fit(split, H0) for split in design.splits]
    if failure := max(fit.failure for fit in fits):
        raise FitError(f"H0 cannot be trained on part of the training rows: {failure}")
    baseline = predicted_by(engine.study.truth, fits)
    return checked_scorer(_scoring(engine.study, design, tail, recalibrates(engine)), baseline)


class Scoreboard:
    def __init__(self, engine: Engine, comparisons: int) -> None:
        self.engine, self.study, self.splits = engine, engine.study, engine.study.design.splits
        comparisons *= self.study.combinations
        tail = TAIL / max(1, comparisons) if self.study.options.familywise else TAIL
        self.scorer = scorer_for(engine, self.study.design, tail)
        self.series: list[Series] = []
        self.proxies: dict[str, Predictions] = {}  # those of each protected column
        self._has_margins = False
        self.warnings: dict[str, list[str]] = {}  # the parts that raised each

    def everywhere(self, variant: Variant) -> Runs:
        return [(split, variant) for split in self.splits]

    def fits(self, runs: Runs, plain_runs: int = 0) -> list[Fit]:
        return [self.engine.fit(*run, plain=n < plain_runs) for n, run in enumerate(runs)]

    def predicted(self, fits: Sequence[Fit]) -> Predicted:
        return predicted_by(self.study.truth, fits)

    def score(self, series: Series) -> tuple[Scored, list[Fit]]:
        fits = self.fits(series.runs, series.plain_runs)
        if failure := next((fit.failure for fit in fits if fit.failure), None):
            return Scored(verdict=Verdict.REQUIRED, note=failure), fits
        predicted = self.predicted(fits)
        if required := unscorable(self.scorer.metric, predicted, series.kind, series.part):
            return required, fits
        if self._is_h0(series):
            series = replace(series, usage=replace(series.usage, is_h0=True))
        self.series.append(series)
        self._has_margins |= predicted.margins is not None
        # The others, such as a ladder's steps, are numbered or coded and so mean nothing by name.
        is_named = series.kind in {*Kind, BASELINE[0]}
        for message in sorted({message for fit in fits for message in fit.warnings}):
            parts = self.warnings.setdefault(message, [])
            # Variants repeat H0's warnings only when they happen to redo its work.
            if is_named and parts[:1] != ["H0"] and series.part not in parts:
                parts.append(series.part)
        return score(self.scorer, predicted, series.usage), fits

    def _is_h0(self, series: Series) -> bool:
        return not series.usage.differs_from_h0 and all(
            not variant and np.array_equal(split.train, own.train)
            for (split, variant), own in zip(series.runs, self.splits, strict=True)
        )

    def on_training_rows(self, runs: Runs) -> tuple[Scoring, Predicted] | None:
        """H0's predictions for the rows that it learnt from, as though those were test rows."""
        truth, scoring, trains, pieces = self.study.truth, self.scorer.scoring, [], []
        for (split, _), fit in zip(runs, self.fits(runs), strict=True):
            if own := fit.training:
                if scoring.rules.recalibrate:
                    weights, rates = truth.weights_of(split.train), truth.mean_of(split.train)
                    values = recalibrated(truth, own.values, weights, rates)
                    own = Predicted(values, own.labels, own.ranks)
                trains.append(split.train)
                pieces.append(own)
                if scoring.metric.objection(fit.training):
                    return None
        if not pieces:
            return None
        rules = replace(scoring.rules, recalibrate=False)
        return replace(scoring, rules=rules, trains=trains, tests=trains), Predicted.joined(pieces)

    def predictions(self) -> Predictions:
        """Those of every series that was scored."""
        truth, sources = self.study.truth, self.study.sources
        settings = Settings(
            **vars(self.scorer.rules),
            metric=self.scorer.metric.name,
            own_metrics=list(self.study.own_metrics),
            has_margins=self._has_margins,
            targets=truth.names,
            classes=truth.classes,
            sources=None if sources is None else list(sources.cat.categories),
            series=[SeriesInfo(str(s.kind), s.part, s.usage) for s in self.series],
            segments={own.name: own.values for own in self.study.segments},
            protected=list(self.proxies),
        )
        codes = None if sources is None else sources.cat.codes.to_numpy()
        keys = [
            [self.engine.key(*run, plain=n < s.plain_runs) for n, run in enumerate(s.runs)]
            for s in self.series
        ]
        read = partial(_read, self.engine.store, truth, keys)
        stored = Predictions(settings, self.scorer.scoring, self.study.row_numbers, codes, read)
        return replace(stored, segments=self.study.segments, proxies=self.proxies)


def _read(store: Store, truth: Truth, keys: list[list[bytes]], position: int) -> Predicted:
    fits = [fit for key in keys[position] if (fit := store.get(key))]
    if len(fits) < len(keys[position]):
        raise RunError(f"Some predictions have been lost from {store.folder}. Run the study again.")
    return predicted_by(truth, fits)

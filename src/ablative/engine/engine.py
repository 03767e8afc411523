"""Evaluating variants: what is stored is read, and the rest is trained and stored."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from ablative.common.arrays import Array
from ablative.common.errors import FitError
from ablative.common.pool import Outcome, Task
from ablative.data.splits import Design, Split
from ablative.engine.checking import ShortcutChecker, ShortcutMismatch
from ablative.engine.failures import ModelLog, failure_message, stops_the_run
from ablative.engine.resources import Trainers, affordable_workers
from ablative.engine.scheduling import Progress, ProgressMeter, Scheduler, Work
from ablative.engine.store import Store, record_key
from ablative.engine.study import Study
from ablative.engine.variant import H0, Fit, Variant
from ablative.records.report import ShortcutCheck

__all__ = ["Engine", "Progress", "ShortcutMismatch", "Work"]
WORTH_WORKERS = 0.1  # seconds of refits


class Engine:
    """Callers never change an engine. They ask for another, which shares its store."""

    def __init__(
        self, study: Study, store: Store, cores: int = 1, progress: Progress | None = None
    ) -> None:
        self.study, self.store = study, store
        threads, workers = study.options.threads, affordable_workers(study, cores)
        may_fork = threads == 1 and not study.backend.runs_users_code
        self._scheduler = Scheduler(workers, threads, may_fork, ProgressMeter(store, progress))
        self._takes_shortcuts = study.options.shortcuts and study.backend.has_shortcuts
        self._checker, self._trainers, self._log = ShortcutChecker(study), Trainers(), ModelLog()

    @property
    def workers(self) -> int:
        return self._scheduler.workers

    def without_shortcuts(self) -> "Engine":
        engine = copy.copy(self)
        engine._takes_shortcuts, engine._checker = False, ShortcutChecker(self.study)
        return engine

    def with_design(self, design: Design) -> "Engine":
        return self.with_study(replace(self.study, design=design, seeds_undecided=False))

    def with_study(self, study: Study) -> "Engine":
        """For a study whose fits are this one's."""
        engine = copy.copy(self)
        engine.study = study
        return engine

    def for_search(self, splits: int) -> "Engine":
        """A single-core engine that keeps some splits' shared work between many small requests."""
        engine = copy.copy(self)
        engine._scheduler = replace(self._scheduler, workers=1)
        engine._checker = ShortcutChecker(self.study, self._checker.cleared)
        engine._trainers = Trainers(splits)
        return engine

    def with_store(self, store: Store) -> "Engine":
        engine = copy.copy(self)
        engine.store = store
        return engine

    def expect(self, fits: int) -> None:
        """Tell the progress meter of fits that are about to be trained."""
        self._scheduler.meter.report(waiting=fits)

    def train_many(self, split: Split, gone: Array) -> Fit | None:
        """As `Trainer.train_many`, or None. The result is neither stored nor checked."""
        if not self._takes_shortcuts:
            return None
        outcome = self._trainers.for_split(self.study, split, self.store).train_many(gone)
        return None if outcome.failure else outcome

    def map(
        self, function: Callable[["Engine", Task], Outcome], tasks: Sequence[Task]
    ) -> list[Outcome]:
        done = self._scheduler.map(partial(Engine._run_task, function=function), self, tasks)
        self._log.add(text for _, texts in done for text in texts)
        return [outcome for outcome, _ in done]

    def _run_task(
        self, task: Task, function: Callable[["Engine", Task], Outcome]
    ) -> tuple[Outcome, list[str]]:
        with self.study.backend.surroundings():
            return function(self, task), list(self._log.texts.values())

    def missing(self, works: Iterable[Work]) -> list[Work]:
        pending, seen = [], set[bytes]()
        for work in works:
            keyed = {self.key(work.split, v, work.plain): v for v in work.variants}
            if todo := [v for key, v in keyed.items() if key not in self.store and key not in seen]:
                pending.append(Work(work.split, todo, work.plain))
                seen.update(keyed)
        return pending

    def compute(self, works: Iterable[Work]) -> None:
        if pending := self.missing(works):
            self.expect(sum(len(work.variants) for work in pending))
            quick = self._takes_shortcuts and self.study.backend.is_linear
            self.map(Engine._do, self._scheduler.balanced(pending, drops_are_quick=quick))

    def settle(self, works: Sequence[Work]) -> None:
        """Compute the works, and hold as many shortcuts against refits as the budget allows."""
        self.compute(works)
        if not self._takes_shortcuts or all(work.plain for work in works):
            return
        seconds = self._stored(self.study.design.splits[0], H0, plain=True).seconds
        runs = self._checker.choose(works, partial(self._stored, plain=False), seconds)
        refits = self.missing(
            w for run in runs for w in self._checker.refits_for(*run, self._stored(*run, False))
        )
        if len(refits) * seconds > WORTH_WORKERS:
            self.compute(refits)
        for split, variant in runs:
            self._checker.check(split, variant, self._stored)

    def fit(self, split: Split, variant: Variant, *, plain: bool = False) -> Fit:
        """The stored fit, trained first if need be.

        It is held against a refit if it used a shortcut that never was, or if it is in doubt.
        """
        outcome = self._stored(split, variant, plain)
        if self._checker.needs_refit(outcome):
            self._checker.check(split, variant, self._stored)
        self._checker.count(variant, outcome)
        return self.study.as_scored(split, variant, outcome)

    def shortcut_checks(self) -> tuple[ShortcutCheck, ...]:
        """For the fits that this engine has given out, which leaves out the trials of searches."""
        return self._checker.checks()

    def shortcuts_off(self) -> tuple[str, ...]:
        """Why shortcuts that were wanted did not run, in sentences that may be shared."""
        unavailable = self.study.backend.shortcuts_off if self.study.options.shortcuts else []
        return (*unavailable, *self._checker.errors())

    def predictions(self, splits: Iterable[Split], variant: Variant) -> list[Array] | None:
        """The variant's predictions on each split, or None if it cannot be trained on one."""
        predictions = []
        for split in splits:
            if (predicted := self.fit(split, variant).predictions) is None:
                return None
            predictions.append(predicted)
        return predictions

    def finished(self, splits: Iterable[Split], variant: Variant) -> list[Fit]:
        """Those of the variant's fits that the store has. They are unchecked: use only times."""
        stored = (self.store.get(self.key(split, variant, plain=False)) for split in splits)
        return [fit for fit in stored if fit]

    def seconds_taken(self, work: Work) -> list[float]:
        return [self._stored(work.split, variant, work.plain).seconds for variant in work.variants]

    def key(self, split: Split, variant: Variant, plain: bool) -> bytes:
        method = b"short" if self._takes_shortcuts and not plain else b"refit"
        return record_key(method + split.digest + variant.key)

    def _stored(self, split: Split, variant: Variant, plain: bool) -> Fit:
        stored = self.store.get(self.key(split, variant, plain))
        return stored or self._train(split, variant, plain)

    def _do(self, work: Work) -> None:
        for variant in work.variants:
            self._train(work.split, variant, work.plain)

    def _train(self, split: Split, variant: Variant, plain: bool) -> Fit:
        trainer = self._trainers.for_split(self.study, split, self.store)
        outcome = trainer.train(variant, plain=plain or not self._takes_shortcuts)
        if outcome.failure and not split.is_trial and stops_the_run(self.study, variant):
            raise FitError(failure_message(self.study, split, variant, outcome.raw_failure))
        self._log.note(outcome)
        self.store.put(self.key(split, variant, plain), outcome)
        self._scheduler.meter.report()
        return outcome

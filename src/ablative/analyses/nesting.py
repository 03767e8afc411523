"""Searches, which run once on each split's training rows, and again for the delivered answer."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Generic, TypeVar

from ablative.analyses.plan import Plan, works_for
from ablative.analyses.protocol import Analysis
from ablative.analyses.workload import Pace, Workload
from ablative.common.arrays import Array
from ablative.data.splits import FOLDS
from ablative.engine.engine import Engine, Work
from ablative.engine.study import Study
from ablative.engine.variant import H0

Choice = TypeVar("Choice")


@dataclass(frozen=True, kw_only=True)
class NestedSearch(Analysis, Generic[Choice]):
    @classmethod
    def search(cls, engine: Engine, rows: Array, plan: Plan) -> Choice:
        raise NotImplementedError

    @classmethod
    def effort(cls, study: Study, pace: Pace) -> tuple[int, float]:
        """Roughly the fits of one search, and the seconds of each."""
        raise NotImplementedError

    @classmethod
    def works(cls, study: Study, plan: Plan) -> list[Work]:
        """An experiment has one search, whose runs are long. Its first round can be spread."""
        if not study.is_experiment:
            return []
        searched = replace(study, design=study.search_design(study.row_numbers))
        return works_for(searched, [H0, *study.settings.values()])

    @classmethod
    def workload(cls, engine: Engine, plan: Plan, pace: Pace) -> Workload:
        if engine.study.is_experiment:
            return super().workload(engine, plan, pace)
        searches, (fits, seconds) = len(_rows(engine.study)), cls.effort(engine.study, pace)
        return Workload(searches * fits, searches * fits * seconds, most_batches=searches)

    @classmethod
    def fit_batch(cls, engine: Engine, plan: Plan, batch: int, count: int) -> None:
        if engine.study.is_experiment:
            super().fit_batch(engine, plan, batch, count)
        else:
            engine.map(partial(cls._search_alone, plan), _rows(engine.study)[batch::count])

    @classmethod
    def nested(cls, engine: Engine, plan: Plan) -> tuple[list[Choice], Choice]:
        """A choice for each split, made without its test rows; and the delivered one."""
        if engine.study.is_experiment:
            engine.compute(cls.works(engine.study, plan))
            final, outer = cls.search(engine, engine.study.row_numbers, plan), []
        else:
            final, *outer = engine.map(partial(cls._search_alone, plan), _rows(engine.study))
        return outer or [final] * len(engine.study.design.splits), final

    @classmethod
    def _search_alone(cls, plan: Plan, engine: Engine, rows: Array) -> Choice:
        return cls.search(engine.for_search(FOLDS), rows, plan)


def _rows(study: Study) -> list[Array]:
    """The rows of each search, the delivering one first. With a holdout that is the only one."""
    outer = [] if study.design.is_holdout else [split.train for split in study.design.splits]
    return [study.trainable_rows, *outer]

"""Sharing work among processes, and telling the caller how far it is."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ablative.common.pool import Outcome, Shared, Task, map_tasks
from ablative.data.splits import Split
from ablative.engine.store import Store
from ablative.engine.variant import Variant

CHUNKS_PER_WORKER = 4
FEW_DROPS = 500
Progress = Callable[[int, int], None]  # is told the fits that are done, and those asked for so far


@dataclass(frozen=True)
class Work:
    """Variants to train on one split, where they can share the most."""

    split: Split
    variants: Sequence[Variant]
    plain: bool = False


def _is_a_few_drops(work: Work) -> bool:
    return len(work.variants) <= FEW_DROPS and not any(v.stages or v.alters for v in work.variants)


class ProgressMeter:
    """Counts the fits as they reach the store, whichever process trains them."""

    def __init__(self, store: Store, progress: Progress | None = None) -> None:
        self._store, self._progress, self._process = store, progress, os.getpid()
        self._at_start, self._asked = store.fit_count, 0

    def __reduce__(self) -> tuple[object, ...]:
        return ProgressMeter, (self._store,)  # the callback stays in the calling process

    def report(self, waiting: int = 0) -> None:
        """`waiting` fits are about to be trained."""
        if self._progress and os.getpid() == self._process:
            done = self._store.fit_count - self._at_start
            self._asked = max(self._asked, done + waiting)
            self._progress(done, self._asked)

    def poll(self) -> None:
        self._store.refresh()
        self.report()


@dataclass(frozen=True)
class Scheduler:
    workers: int
    threads: int  # for each fit
    may_fork: bool
    meter: ProgressMeter

    def map(
        self, function: Callable[[Shared, Task], Outcome], shared: Shared, tasks: Sequence[Task]
    ) -> list[Outcome]:
        return map_tasks(
            function,
            shared,
            tasks,
            self.workers,
            may_fork=self.may_fork,
            threads=self.threads,
            poll=self.meter.poll,
        )

    def balanced(self, works: list[Work], *, drops_are_quick: bool = False) -> list[Work]:
        """Whole splits while every worker can have one, then the rest in pieces, so none idles.

        Each worker that takes a piece prepares that split, which a few quick drops do not repay.
        """
        if self.workers == 1 or (drops_are_quick and all(map(_is_a_few_drops, works))):
            return works
        single = [work for work in works if len(work.variants) == 1]
        several = sorted((w for w in works if len(w.variants) > 1), key=lambda w: -len(w.variants))
        divided = len(several) % self.workers or 1
        count = CHUNKS_PER_WORKER * self.workers
        pieces = [
            replace(work, variants=work.variants[n::count])
            for work in several[-divided:]
            for n in range(min(count, len(work.variants)))
        ]
        return [*single, *several[:-divided], *pieces]

"""How many processes, and how much shared work, a study can afford."""

import psutil

from ablative.data.limits import free_memory
from ablative.data.splits import Split
from ablative.engine.backend import Trainer
from ablative.engine.store import Store
from ablative.engine.study import Study

FOLD_COPIES = 3  # a worker holds the training rows, their transform and the estimator's own copy
LARGE_TABLE = 1 << 28  # bytes
SHARED_WORK_BYTES = 1 << 30
MEMORY_FOR_WORKERS = 0.8  # of what is free


def worker_bytes(study: Study) -> int:
    return FOLD_COPIES * study.table_bytes


def has_cheap_drops(study: Study) -> bool:
    """Whether dropping a column is likely to cost next to nothing beside a fit."""
    return study.options.shortcuts and study.backend.has_cheap_drops


def affordable_workers(study: Study, cores: int) -> int:
    if has_cheap_drops(study) and study.table_bytes > LARGE_TABLE:
        return 1  # a second worker would double the memory to save seconds
    if study.is_experiment:  # whose memory nobody knows beforehand
        return max(1, min(cores // study.options.threads, len(study.devices) or cores))
    fitting = MEMORY_FOR_WORKERS * free_memory() // worker_bytes(study)
    return max(1, min(cores // study.options.threads, int(fitting)))


def resident_bytes() -> int:
    return int(psutil.Process().memory_info().rss)


class Trainers:
    """The trainers of the latest splits, with the work that their variants share."""

    def __init__(self, most: int = 1) -> None:
        self._most, self._ceiling = most, resident_bytes() + SHARED_WORK_BYTES
        self._kept: dict[bytes, Trainer] = {}

    def __reduce__(self) -> tuple[object, ...]:
        return Trainers, (self._most,)

    def for_split(self, study: Study, split: Split, store: Store) -> Trainer:
        kept = self._kept
        if split.digest not in kept:
            while kept and (len(kept) >= self._most or resident_bytes() > self._ceiling):
                kept.pop(next(iter(kept))).forget()
            is_revisited = any(split.digest == own.digest for own in study.design.splits)
            needs_store = is_revisited or study.is_experiment  # which keeps its logs there
            kept[split.digest] = study.backend.trainer(split, store if needs_store else None)
        return kept[split.digest]

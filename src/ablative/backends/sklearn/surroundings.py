"""The state outside an estimator that changes its fit: configuration, and global generators."""

import random
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

import numpy as np
import sklearn

from ablative.backends.sklearn.interrupts import noting_interrupts
from ablative.backends.sklearn.parts.boosters import let_catboost_be_cloned

Configuration = Mapping[str, object]  # what `sklearn.get_config` gives
_is_surrounded = ContextVar("is_surrounded", default=False)


def surroundings(config: Configuration) -> AbstractContextManager[None]:
    """Run under the user's scikit-learn configuration, and then put back the process's state."""
    if not _is_surrounded.get():
        return _outermost(config)
    # Once is enough, and it takes as long as a quick shortcut.
    return nullcontext() if sklearn.get_config() == config else sklearn.config_context(**config)


@contextmanager
def _outermost(config: Configuration) -> Iterator[None]:
    let_catboost_be_cloned()
    numpy_state, python_state = np.random.get_state(legacy=False), random.getstate()
    token = _is_surrounded.set(True)
    try:
        with sklearn.config_context(**config), noting_interrupts():
            yield
    finally:
        _is_surrounded.reset(token)
        np.random.set_state(numpy_state)
        random.setstate(python_state)


class GlobalGenerators:
    """numpy's and Python's global generators, started from one seed as often as is needed."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._first_draws = np.random.RandomState(seed).random(), random.Random(seed).random()

    def restart(self) -> None:
        np.random.seed(self._seed)
        random.seed(self._seed)

    def were_used(self) -> bool:
        """Whether anything drew from them since they were started. Asking is a draw too."""
        return (np.random.random(), random.random()) != self._first_draws

"""The engine with a backend that is not scikit-learn's."""

import ast
import os
import time
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge

from ablative.config.schema import Options
from ablative.engine.engine import Engine, Work
from ablative.engine.store import Store
from ablative.engine.variant import Fit, Variant
from ablative.studies.from_objects import study_from_objects
from tests.support import ROOT, linear_table

DROPS = [Variant(frozenset({column})) for column in range(8)]


class Counting:
    """Predicts how many columns are gone, and is its own trainer."""

    has_shortcuts = has_cheap_drops = is_linear = runs_users_code = False
    surroundings = nullcontext

    def __init__(self, study):
        self.rows = len(study.design.splits[0].test)

    def trainer(self, split, store):
        return self

    def train(self, variant, *, plain):
        time.sleep(0.05)
        return Fit(np.full((self.rows, 1), float(len(variant.columns))))

    def forget(self):
        pass


def study_with(backend):
    study = study_from_objects(Ridge(), *linear_table(80, noise=6), 2, None, None, Options())
    return replace(study, make_backend=backend)


@pytest.mark.parametrize("cores", [1, 2])
def test_progress_is_told_here_while_a_worker_holds_a_whole_split(cores, tmp_path):
    study, told = study_with(Counting), []
    engine = Engine(study, Store(tmp_path), cores, lambda *now: told.append((*now, os.getpid())))
    engine.compute(Work(split, DROPS) for split in study.design.splits[:3])
    done, asked, processes = zip(*told, strict=True)
    assert (set(asked), set(processes)) == ({24}, {os.getpid()})
    assert list(done) == sorted(done) and (done[0], done[-1]) == (0, 24)
    assert any(0 < count < 16 for count in done)
    assert engine.fit(study.design.splits[0], DROPS[0].plus(DROPS[1])).predictions[0] == 2


def test_the_engine_imports_no_backend():
    for path in (ROOT / "src" / "ablative" / "engine").glob("*.py"):
        nodes = ast.walk(ast.parse(path.read_text()))
        imports = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
        assert not [line for line in imports if "sklearn" in line or "backends" in line]

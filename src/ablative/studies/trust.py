"""Which stored fits a study may trust.

A folder of fits is named after the study's content key. It also holds evidence of what no key
covers: its replacements and settings, what the user's own code read, and how that code behaved.
"""

import pickle
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from threadpoolctl import threadpool_limits

from ablative.backends.sklearn.backend import SklearnBackend
from ablative.backends.sklearn.fingerprint import Fingerprint
from ablative.backends.sklearn.parts.changes import brought_in
from ablative.backends.sklearn.watching import watching
from ablative.config.load import model_file
from ablative.config.schema import Config
from ablative.engine.names import altering_parts
from ablative.engine.study import Study
from ablative.engine.variant import H0, Variant
from ablative.runtime.layout import EVIDENCE
from ablative.runtime.provenance import digest
from ablative.studies.behaviour import (
    Probe,
    probes_of_change,
    probes_of_h0,
    reproduces,
    stored_probe,
)
from ablative.studies.guarding import Hints, Inputs, condemn, guarded
from ablative.studies.study_key import content_key, library_versions

KNOWN_LIBRARIES = {"ablative", "lightgbm", "numpy", "pandas", "scipy", "sklearn", "xgboost"}


@dataclass
class Evidence:
    """About H0, or about one replacement or setting."""

    content: str
    outer_values: dict[str, str] = field(default_factory=dict)
    probes: list[Probe] = field(default_factory=list)


def trusted_store(study: Study, folder: Path) -> Path:
    """The folder under `folder` in which this study's fits may be kept and trusted.

    To notice a change during the run too, fit `watched(study, store)`, and `confirm` afterwards.
    """
    with threadpool_limits(study.options.threads), watching() as used:
        key, folder = _key(study), folder.absolute()
        found = next((store for store in _candidates(folder, key) if holds(study, store)), None)
        store = found or folder / f"{key}-{uuid.uuid4().hex[:8]}"
        known = _read_evidence(store)
        new = {name: _gather(study, change) for name, change in _models(study) if name not in known}
    used.files = {file for file in used.files if not file.is_relative_to(folder)}
    store.mkdir(parents=True, exist_ok=True)
    store.touch()  # its time says when it was last used
    if is_users_own(study):
        Inputs(store).add(used)
    if new and is_users_own(study):
        named = Fingerprint(
            [_estimator(study, change) for _, change in _models(study)]
        ).named_files()
        Hints(store).note(map(str, named - used.written))
        Hints(store).note_variables()
    if new:
        partial = store / f".{uuid.uuid4().hex}.partial"
        partial.write_bytes(pickle.dumps(known | new))
        partial.replace(store / EVIDENCE)
    return store


def watched(study: Study, store: Path, files: Mapping[str, str | None] | None = None) -> Study:
    """The study, such that no fit reaches `store` once a file that its model reads has changed.

    `files` holds the digests of those that the model was built from.
    """
    inputs = Inputs(store.absolute(), files)
    return guarded(study, inputs, confirm) if is_users_own(study) else study


def holds(study: Study, store: Path) -> bool:
    """Whether the study's models are still those that made these fits. It writes nothing."""
    known = _read_evidence(store)
    if not known or Inputs(store).changed():
        return False
    models = [(change, known[name]) for name, change in _models(study) if name in known]
    if not all(_agrees(study, change, evidence) for change, evidence in models):
        return False
    return not Hints(store).changed() or all(_holds_in_full(study, store, *m) for m in models)


def confirm(study: Study, store: Path, files: Mapping[str, str | None] | None = None) -> None:
    """Stop the run, and give up its fits, if the model no longer behaves as it did at the start."""
    if not is_users_own(study):
        return
    Inputs(store, files).stop_if_changed()
    known = _read_evidence(store)
    with threadpool_limits(study.options.threads):
        # Only behaviour is compared, since a job's copy of the model came through a pickle.
        if not all(
            n in known and _behaves(study, change, known[n]) for n, change in _models(study)
        ):
            condemn(store, "The model's behaviour")


def is_users_own(study: Study) -> bool:
    """Whether anything but a known library builds or trains one of the study's models."""
    if isinstance(study.options, Config) and (source := study.options.model.source):
        file = model_file(source)
        if file is None or file.suffix == ".py":  # a saved model's file says all about it
            return True
    assert isinstance(study.backend, SklearnBackend)
    shared = [argument.value for argument in study.backend.arguments if not argument.is_per_row]
    found = Fingerprint([*(_estimator(study, change) for _, change in _models(study)), *shared])
    return found.has_users_code or not found.libraries <= KNOWN_LIBRARIES


def _key(study: Study) -> str:
    return study.key if isinstance(study.options, Config) else content_key(study)


def _candidates(folder: Path, key: str) -> list[Path]:
    return sorted(folder.glob(f"{key}-*"), key=lambda store: -store.stat().st_mtime_ns)


def _models(study: Study) -> Iterator[tuple[bytes, Variant]]:
    """H0 and each replacement and setting, by the names that their fits are stored under."""
    for change in (H0, *(part.variant for part in altering_parts(study))):
        yield change.key, change


def _estimator(study: Study, change: Variant) -> object:
    assert isinstance(study.backend, SklearnBackend)
    return brought_in(change) if change else study.backend.estimator


def _describe(study: Study, change: Variant) -> Evidence:
    found = Fingerprint(_estimator(study, change))
    content = digest(found.digest, library_versions(found.libraries))
    # A file's globals come from running it, and may hold the time. Its digest speaks for them.
    return Evidence(content, {} if isinstance(study.options, Config) else found.outer_values())


def _gather(study: Study, change: Variant) -> Evidence:
    before = _describe(study, change)
    if not is_users_own(study):
        return before
    probes = probes_of_change(study, change) if change else probes_of_h0(study)
    # What fitting itself changes, such as a counter, is no setting.
    steady = before.outer_values.items() & _describe(study, change).outer_values.items()
    return Evidence(before.content, dict(steady), probes)


def _agrees(study: Study, change: Variant, known: Evidence) -> bool:
    now = _describe(study, change)
    is_same = now.content == known.content
    is_same = is_same and known.outer_values.items() <= now.outer_values.items()
    return is_same and _behaves(study, change, known)


def _holds_in_full(study: Study, store: Path, change: Variant, known: Evidence) -> bool:
    """A slow model's probes have few rows, and a change may show only on many."""
    if not known.probes or len(known.probes[0].split.train) >= len(study.design.splits[0].train):
        return True
    real = stored_probe(study, store, change)
    return reproduces(study, real, change) if real else bool(change)


def _behaves(study: Study, change: Variant, known: Evidence) -> bool:
    return all(reproduces(study, probe, change) for probe in known.probes)


def _read_evidence(store: Path) -> dict[bytes, Evidence]:
    try:
        return dict(pickle.loads((store / EVIDENCE).read_bytes()))
    except Exception:  # a damaged pickle can raise anything
        return {}

"""One attempt at a study: its frozen config, its working folder, and whether it is needed.

What is current is decided by content, since Snakemake's own triggers miss older data and edited
modules. Each attempt works in a new folder, and the store saves the fits between them.
"""

import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Collection
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO, Any

from ablative.common.errors import AblativeError, InputError, RunError
from ablative.config.load import anchored, config_from, model_file, rerun_text, written_config
from ablative.config.schema import AnyConfig, ExperimentConfig
from ablative.runtime import layout
from ablative.runtime.folder import ResultsFolder
from ablative.runtime.processes import Owner
from ablative.runtime.provenance import (
    digest,
    file_digest,
    read_json,
    read_note,
    software_digest,
    write_json,
)

# How `ablative run` names its config and its process to the Snakefile.
CONFIG_VARIABLE, OWNER_VARIABLE = "ABLATIVE_CONFIG", "ABLATIVE_OWNER"
# Files in a run's folder.
FROZEN, ORIGIN, FAILURE, PUBLISHED = "run.json", "origin.json", "failure.json", "published"
STAGED, FITS = "staged", "fits.json"
AUTHOR = "author.json"  # in the working folder: which config and fits the results came from
UNCHANGED = 64  # an exit status that neither a crash nor a model's own exit is likely to give


@dataclass(frozen=True)
class Fits:
    """Where a run keeps its fits."""

    store: str  # the name of their folder in the store
    is_users_own: bool  # so that only running the model shows whether they still hold
    code: dict[str, str | None]  # the digest of each file that the model was built from


def named_inputs(config: AnyConfig) -> list[Path]:
    """The tables and the model's file, or the file of an experiment's function."""
    if isinstance(config, ExperimentConfig):
        function = config.experiment.function
        return [file] if function and (file := model_file(function)) else []
    model = model_file(config.model.source) if config.model.source else None
    return [path for path in (config.data.path, config.data.test_path, model) if path]


@dataclass(frozen=True)
class Run:
    path: Path
    config: AnyConfig
    home: Path  # the folder in which the user's code runs
    source: str  # the config's file from the results folder, or the module's name
    rerun: str  # the text of rerun.yaml

    @classmethod
    def new(cls, written: AnyConfig, folder: Path, source: Path | str) -> "Run":
        """For a config whose paths are relative to `folder`. It writes nothing."""
        config = anchored(written, folder)
        results = ResultsFolder(config.output)
        results.refuse_as_inputs(named_inputs(config))
        if isinstance(source, Path):
            source = os.path.relpath(source.resolve(), results.path)
        if not (home := (config.home or folder).resolve()).is_dir() and config.home:
            raise InputError(f"home: there is no folder {home}.")
        path = results.work / "runs" / uuid.uuid4().hex[:8]
        return cls(path, config, home, source, rerun_text(written, folder))

    @classmethod
    def for_config(cls, file: Path) -> "Run":
        return cls.new(written_config(file), file.absolute().parent, file)

    @classmethod
    def at(cls, path: Path) -> "Run":
        frozen = read_json(path / FROZEN)
        config = config_from(frozen["config"])
        return cls(path.resolve(), config, Path(frozen["home"]), frozen["source"], frozen["rerun"])

    @property
    def results(self) -> ResultsFolder:
        return ResultsFolder(self.config.output)

    @property
    def owner(self) -> Owner:
        return Owner(**read_json(self.path / FROZEN)["owner"])

    @property
    def fits(self) -> Fits:
        return Fits(**read_json(self.path / FITS))

    def is_current(self, apart_from: Collection[str] = ()) -> bool:
        """Whether the folder holds intact results of this config, input and software."""
        manifest = read_note(self.results.path / layout.MANIFEST)
        if manifest.get("home") != str(self.home) or not self.results.is_intact():
            return False
        given = self.config.as_json()
        keys = [key for key in given if key not in {"cluster", *apart_from}]
        return (
            manifest["software_digest"] == software_digest()
            and all(digest(manifest["config"].get(key)) == digest(given[key]) for key in keys)
            and all(file_digest(Path(f["path"])) == f["sha256"] for f in manifest["inputs"])
        )

    def model_is_unchanged(self) -> bool:
        """Whether the model of current results, built again, still behaves as it did."""
        if not (author := self._author()):
            return False
        fits = Fits(**author["fits"])
        if not fits.is_users_own:
            return True
        question = json.dumps([self.config.as_json(), str(self.results.store / fits.store)])
        check = [sys.executable, "-P", "-m", "ablative.steps.probing", str(self.home)]
        done = subprocess.run(check, input=question.encode(), capture_output=True)
        return done.returncode == UNCHANGED

    def _author(self) -> dict[str, Any]:
        """Empty unless a run wrote the folder's results, and not Python's `save`."""
        author = read_note(self.results.work / AUTHOR)
        is_theirs = author.get("manifest") == file_digest(self.results.path / layout.MANIFEST)
        return author if is_theirs else {}

    def begin(self, owner: Owner | None = None) -> IO[bytes]:
        """Freeze the config, and claim the results folder until the returned file is closed."""
        self.results.refuse_foreign_files()
        owner = owner or Owner()
        lock = self.results.lock(owner)
        self._spare_another_study()
        for earlier in self.path.parent.glob("*"):
            # A finished run stays until this one has valid input.
            if earlier != self.path and not (earlier / PUBLISHED).exists():
                shutil.rmtree(earlier, ignore_errors=True)
        (self.path / FAILURE).unlink(missing_ok=True)
        frozen = {"config": self.config.as_json(), "home": str(self.home), "source": self.source}
        write_json(self.path / FROZEN, frozen | {"owner": asdict(owner), "rerun": self.rerun})
        return lock

    def _spare_another_study(self) -> None:
        source = self._author().get("source")
        if source != self.source and layout.MANIFEST in self.results.present():
            name = Path(source).name if source else "another study"
            copy = self.results.keep_aside(Path(name).stem.replace(" ", "-"))
            print(
                f"ablative: {self.results.path} holds the results of {name}. They are kept in "
                f"{copy}.",
                file=sys.stderr,
                flush=True,
            )

    def stop_if_abandoned(self) -> None:
        if not (self.path / FROZEN).exists():
            raise RunError("This job outlived its run, and a later run has taken over.")

    def supersede(self) -> None:
        """Withdraw the earlier results, now that this run's input has proved valid."""
        self.stop_if_abandoned()
        self.results.retire()
        for earlier in self.path.parent.glob("*"):
            if earlier != self.path:
                shutil.rmtree(earlier, ignore_errors=True)

    def finish(self) -> None:
        self.stop_if_abandoned()
        manifest = file_digest(self.path / STAGED / layout.MANIFEST)
        author = {"manifest": manifest, "source": self.source, "fits": asdict(self.fits)}
        write_json(self.results.work / AUTHOR, author)
        self.results.publish(self.path / STAGED)
        self.results.drop_superseded_fits(self.results.store / self.fits.store)
        shutil.rmtree(self.path / STAGED)
        (self.path / PUBLISHED).touch()

    def note_failure(self, error: AblativeError) -> None:
        write_json(self.path / FAILURE, {"message": str(error), "status": error.exit_status})

    def raise_noted_failure(self) -> None:
        if noted := read_note(self.path / FAILURE):
            kind = InputError if noted["status"] == InputError.exit_status else RunError
            raise kind(noted["message"])

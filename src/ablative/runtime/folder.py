"""A results folder: who may write in it, which files are ours, and how they are replaced."""

import fcntl
import shutil
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from ablative.common.errors import InputError
from ablative.runtime import layout
from ablative.runtime.processes import POLL_SECONDS, Owner
from ablative.runtime.provenance import file_digest, read_note, write_json

SECONDS_TO_LET_GO = 15


@dataclass(frozen=True)
class ResultsFolder:
    path: Path

    @property
    def work(self) -> Path:
        return self.path / layout.WORK

    @property
    def store(self) -> Path:
        """Holds a folder of fits for each study."""
        return self.work / "store"

    @property
    def _ledger(self) -> Path:
        """Lists our files while they come or go, when no manifest vouches for them."""
        return self.work / "written.json"

    def lock(self, owner: Owner | None = None) -> IO[bytes]:
        """Claim the folder until the returned file is closed. A killed process lets go too."""
        try:
            self.work.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(
                f"Cannot write results in {self.path}: {error.strerror}. Choose another 'output'."
            ) from None
        holder, note = (self.work / "lock").open("ab"), self.work / "owner.json"
        deadline = time.monotonic() + SECONDS_TO_LET_GO
        while not try_to_lock(holder):
            other = Owner(**noted) if (noted := read_note(note)) else None
            # The children of a killed run take a moment to end.
            if (other and not other.has_ended()) or time.monotonic() > deadline:
                holder.close()
                who = f", process {other.pid} on {other.host}" if other else ""
                raise InputError(
                    f"{self.path} is in use by another run{who}. Wait for it, or choose another "
                    "'output'."
                )
            time.sleep(POLL_SECONDS)
        write_json(note, asdict(owner or Owner()))
        return holder

    def written(self) -> dict[str, str | None]:
        """The files that Ablative wrote here, with their digests at the time."""
        manifest = read_note(self.path / layout.MANIFEST)
        files = read_note(self._ledger)
        if manifest.get("generator") == "ablative":
            own_digest = file_digest(self.path / layout.MANIFEST)
            files = {layout.MANIFEST: own_digest, **manifest.get("outputs", {}), **files}
        return {name: sha for name, sha in files.items() if name in layout.OUTPUTS}

    def present(self) -> list[str]:
        ours = self.written()
        return [name for name in layout.OUTPUTS if name in ours and (self.path / name).is_file()]

    def is_intact(self) -> bool:
        files = read_note(self._ledger)
        return layout.MANIFEST in files and all(
            file_digest(self.path / name) == sha for name, sha in files.items()
        )

    def refuse_as_inputs(self, inputs: Iterable[Path]) -> None:
        for path in {path.resolve() for path in inputs} & {self.path / n for n in layout.OUTPUTS}:
            raise InputError(
                f"{path} is an input of this study, but a run replaces it with its own results. "
                "Copy it elsewhere, or choose another 'output'."
            )

    def refuse_foreign_files(self) -> None:
        ours = self.written()
        for name in layout.OUTPUTS:
            path = self.path / name
            blocked = path.parent if path.parent.is_file() else path
            if name not in ours and (blocked.exists() or blocked.is_symlink()):
                raise InputError(
                    f"{blocked} was not written by Ablative, which will not overwrite it. "
                    "Move it, or choose another 'output'."
                )

    def copy_edited_files(self) -> None:
        """Somebody's edits to one of our files are theirs, so they outlive the results."""
        files = self.written()
        for name in self.present():
            if (found := file_digest(self.path / name)) != files[name]:
                copy = self.work / f"edited/{found:.12}" / name
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / name, copy)

    def keep_aside(self, name: str) -> Path:
        """Copy the results to where no run replaces them."""
        copy = self.work / f"kept/{name}-{file_digest(self.path / layout.MANIFEST):.12}"
        for file in self.present():
            (copy / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / file, copy / file)
        return copy

    def retire(self) -> None:
        """Move the last results out of sight, so that they cannot pass for this run's."""
        write_json(self._ledger, self.written())
        self.copy_edited_files()
        for name in self.present():
            path = self.path / name
            _move(path, self.work / "previous" / name)
            if path.parent != self.path and not any(path.parent.iterdir()):
                path.parent.rmdir()
        self._ledger.unlink()

    def discard_fits(self, kept_families: Iterable[str] = ()) -> None:
        """Empty the store, but for the files that batches of these families have labelled."""
        for file in self.store.glob("*/*.fits"):
            if not any(file.with_suffix(f".{family}").exists() for family in kept_families):
                for labelled in file.parent.glob(f"{file.stem}.*"):
                    labelled.unlink()

    def drop_superseded_fits(self, current: Path) -> None:
        """Keep those of this study and of the last one, so that undoing a change costs nothing."""
        others = [folder for folder in self.store.iterdir() if folder != current]
        usable = [f for f in others if (f / layout.EVIDENCE).exists() and any(f.glob("*.fits"))]
        last = max(usable, key=lambda folder: folder.stat().st_mtime_ns, default=None)
        for folder in set(others) - {last}:
            shutil.rmtree(folder, ignore_errors=True)

    def publish(self, staged: Path) -> None:
        """Replace the results by the staged files. The report appears last."""
        self.refuse_foreign_files()
        self.retire()
        names = [name for name in reversed(layout.OUTPUTS) if (staged / name).exists()]
        manifest = read_note(staged / layout.MANIFEST)
        own_digest = file_digest(staged / layout.MANIFEST)
        write_json(self._ledger, {**manifest["outputs"], layout.MANIFEST: own_digest})
        for name in names:
            _move(staged / name, self.path / name)
        shutil.rmtree(self.work / "previous", ignore_errors=True)


def try_to_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _move(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, destination)

"""`ablative verify`."""

from pathlib import Path

from ablative.common.errors import RunError
from ablative.report.terminal import say
from ablative.results.loading import read_origin
from ablative.verification.folder import verify_folder


def verify_results(folder: Path, refits: int, expected: str | None) -> None:
    found = verify_folder(folder, expected)
    if refits and not found.problems:
        from ablative.verification.refitting import refit
        from ablative.verification.rerunning import rerun

        if "experiment" in (origin := read_origin(folder)).config:
            rerun(folder.absolute(), origin, found, refits)
        else:
            refit(folder.absolute(), found, refits)
    say("\n".join(found.remarks))
    if found.problems:
        raise RunError("\n".join([f"{folder} does not verify.", *found.problems[:30]]))
    say(f"{folder} is verified.")

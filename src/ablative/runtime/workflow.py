"""A study as Snakemake sees it: the names of its files, its jobs, and what makes them run."""

import os
import re
import signal
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import IO, Any

from snakemake.io import ancient

from ablative.common.errors import InputError, exit_on_error
from ablative.config.load import config_from, read_yaml
from ablative.config.schema import ExperimentConfig
from ablative.runtime import layout
from ablative.runtime.processes import Owner, kill_descendants
from ablative.runtime.provenance import digest
from ablative.runtime.registry import ANALYSES, SIMPLIFIED_CONFIG, SIMPLIFIED_MODEL
from ablative.runtime.run import (
    CONFIG_VARIABLE,
    FROZEN,
    OWNER_VARIABLE,
    PUBLISHED,
    Run,
    named_inputs,
)
from ablative.runtime.schedule import CLUSTER_THREADS, MEASURED, measured
from ablative.runtime.slurm import notice_forgotten_jobs

# Snakemake reads these as wildcards or path variables, or passes them to a shell.
SPECIAL_CHARACTERS = re.compile(r"""[{}<>$`'"\\\n]""")
SECONDS_TO_CANCEL = 5


@dataclass(frozen=True)
class Invocation:
    """How Snakemake was called. The functions have their answers once the rules are read."""

    config_files: list[Path]
    overrides: Mapping[str, object]  # from --config; for a module, its whole config
    module: str | None  # its name in the host workflow
    prefix: str  # that the host puts before a module's relative paths
    is_job: bool  # an outer Snakemake sent this one, to run one job
    cores: int
    runs_jobs: Callable[[], bool]  # unlike --dry-run, --summary and the like
    on_cluster: Callable[[], bool]
    forced: Callable[[], set[str]]  # the outputs that --forceall or --forcerun asks for anew
    force: Callable[[str], None]  # adds an output to those


def invocation(workflow: Any) -> Invocation:
    """The one place that reads Snakemake's `workflow` object."""
    is_module = not workflow.modifier.is_main_snakefile()
    return Invocation(
        config_files=list(workflow.overwrite_configfiles or []),
        overrides=workflow.config if is_module else workflow.config_settings.config,
        module=workflow.globals["__name__"] if is_module else None,
        prefix=workflow.modifier.path_modifier.replace_prefix(""),
        is_job=not workflow.is_main_process,
        cores=workflow.resource_settings.cores or 1,
        runs_jobs=lambda: bool(workflow.executor_plugin) and not workflow.dryrun,
        on_cluster=lambda: workflow.remote_exec or not (workflow.local_exec or workflow.dryrun),
        forced=lambda: workflow.dag.forcefiles.union(*(r.output for r in workflow.dag.forcerules)),
        force=lambda output: workflow.dag.forcefiles.add(output),
    )


class WorkflowStudy:
    @exit_on_error
    def __init__(self, called: Invocation) -> None:
        self.called, self.is_current = called, False
        self._inputs: list[str] = []
        # Through this, a job finds the frozen run, whatever has become of the config meanwhile.
        self.variable = f"ABLATIVE_RUN_{digest(called.module, called.prefix)[:8]}"
        self.work = os.environ.get(self.variable, "")
        if called.is_job and Path(called.prefix, self.work, FROZEN).exists():
            self.run = Run.at(Path(called.prefix, self.work))
        else:
            _owner()
            notice_forgotten_jobs()
            self._read_config()
        os.environ[self.variable] = self.work
        self.results = Path(self.work).parents[2]
        self.analyses = [entry for entry in ANALYSES if entry.is_on(self.run.config.as_json())]
        self.families = ["features", "stages", *(entry.name for entry in self.analyses)]
        self._lock: IO[bytes] | None = None

    def _read_config(self) -> None:
        called, given = self.called, self.called.overrides
        if called.module:
            home, source = Path(called.prefix).absolute(), f"module {called.module}"
        else:
            file, *more = called.config_files or [Path(os.getenv(CONFIG_VARIABLE, "config.yaml"))]
            if more:
                raise InputError("--configfile takes one file, since paths are relative to it.")
            home, source, keys = file.absolute().parent, str(file), read_yaml(file)
            given = {**keys, **given} if isinstance(keys, dict) else keys
        written = config_from(given, f"{source}: ")
        self.run = Run.new(written, home, source if called.module else Path(source))
        self.is_current = self.run.is_current() and self.run.model_is_unchanged()
        if self.is_current and (marker := next(self.run.path.parent.glob(f"*/{PUBLISHED}"), None)):
            self.run = replace(self.run, path=marker.parent)
        # Other rules and the command line name a file as the config does, links unresolved.
        results = self._name(home / written.output.expanduser())
        if results.parts.count("..") > 1:  # Snakemake's backups would land among the user's files
            results = self._name(self.run.results.path)
        self.work = str(results / self.run.path.relative_to(self.run.results.path))
        inputs = [home / path.expanduser() for path in named_inputs(written)]
        # Outside a module no rule makes a missing table, and the baseline job says what is wrong.
        self._inputs = [str(self._name(p)) for p in inputs if called.module or p.exists()]

    def _name(self, path: Path) -> Path:
        """Relative where it can be, and through a link where Snakemake would misread it."""
        here = Path(self.called.prefix).absolute()
        name = path.relative_to(here) if path.is_relative_to(here) else path
        if not SPECIAL_CHARACTERS.search(str(name)):
            return name
        link = here / ".snakemake" / "ablative" / digest(path)[:16]
        if not link.is_symlink():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path)
        return link.relative_to(here)

    def inputs(self, wildcards: object) -> list[str]:
        """The baseline's inputs. Snakemake asks for them before it deletes any output, so this is
        also where the run is prepared: a module gets no `onstart`."""
        if not self.called.is_job:
            try:
                exit_on_error(self._prepare)()
            except OSError as error:  # if it were raised, Snakemake would use the stale results
                sys.exit(f"ablative: {error}")
        # Content alone decides, except that a host may be about to make the table again.
        return self._inputs if self.called.module else [ancient(path) for path in self._inputs]

    def _prepare(self) -> None:
        asked, results = " ".join(self.called.forced()), self.run.results
        forced = {f for f in ("baseline", *self.families) if f"{self.work}/fits/{f}" in asked}
        if forced or not self.is_current:
            self.called.force(str(Path(self.called.prefix, self.work, MEASURED)))
        if not self.called.runs_jobs():  # it may be --delete-all-output
            results.refuse_foreign_files()
            results.copy_edited_files()
        elif not self._lock:
            self._lock = self.run.begin(_owner())
            if forced:
                results.discard_fits(() if "baseline" in forced else set(self.families) - forced)

    def batches(self, family: str) -> list[str]:
        """The folders of a family's fits. Before H0 is timed, a dry run shows one for each core."""
        h0, ablate = measured(self.run), self.run.config.ablate
        may_edit = ablate.stages or ablate.replace or ablate.settings or ablate.groups
        is_off = family == "stages" and not may_edit
        is_off |= family == "features" and isinstance(self.run.config, ExperimentConfig)
        guess = 0 if is_off or self.is_current else self.called.cores
        count = h0.batches[family] if h0 else guess
        return [f"{self.work}/fits/{family}/{batch}" for batch in range(count)]

    def outputs(self) -> list[str]:
        """The result files that are sure to be written, going by the config or current results."""
        names = [
            *layout.ALWAYS,
            layout.RERUN,
            *(file for entry in self.analyses for file in entry.files),
        ]
        plots = [name for entry in self.analyses for name in entry.plots]
        plots += ["features"] if self.run.config.ablate.features else []
        names += self.run.results.present() if self.is_current else []
        if isinstance(self.run.config, ExperimentConfig):
            of_a_table = layout.SPLITS, layout.TRUTH, SIMPLIFIED_MODEL, SIMPLIFIED_CONFIG
            names = [name for name in names if name not in of_a_table]
        return list(dict.fromkeys([*names, *layout.plot_files(plots)]))

    def earlier_plots(self, wildcards: object) -> list[str]:
        """Those of stale results, which --delete-all-output is to remove too."""
        names = [] if self.called.runs_jobs() else self.run.results.present()
        return [str(self.results / name) for name in names if name in layout.plot_files()]

    def wide_threads(self, wildcards: object) -> int:
        config = self.run.config
        one_at_a_time = config.cluster.gpus or isinstance(config, ExperimentConfig)
        on_cluster = config.threads if one_at_a_time else max(config.threads, CLUSTER_THREADS)
        return on_cluster if self.called.on_cluster() else self.called.cores

    def batch_threads(self, wildcards: object, input: object) -> int:
        h0 = None if self.called.on_cluster() else measured(self.run)
        return max(self.run.config.threads, h0.worker_cores if h0 else 1)


@cache
def _owner() -> Owner:
    """The `ablative` command, with which this process then ends; or else this process."""
    if not (pid := os.environ.pop(OWNER_VARIABLE, None)):
        return Owner()

    def stop() -> None:
        os.kill(os.getpid(), signal.SIGINT)  # Snakemake then cancels a cluster's jobs
        time.sleep(SECONDS_TO_CANCEL)
        kill_descendants()
        os.kill(os.getpid(), signal.SIGKILL)

    owner = Owner(int(pid))
    owner.when_ended(stop)
    return owner


def conda_environment(wildcards: object) -> str | None:
    """Results depend on every version, so jobs must run in the environment that reads the rules."""
    return sys.prefix if Path(sys.prefix, "conda-meta").is_dir() else None

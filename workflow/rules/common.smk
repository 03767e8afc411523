import os

from ablative.run import RUN_VARIABLE
from ablative.schedule import Schedule

RUN = f"runs/{STUDY.path.name}"
BEGUN = RUN_VARIABLE in os.environ  # by `ablative run`, or by the Snakemake that sent this job
os.environ[RUN_VARIABLE] = str(STUDY.path)
ON_CLUSTER = workflow.remote_exec or (workflow.non_local_exec and not workflow.dryrun)
SCHEDULE = Schedule(STUDY, workflow.resource_settings.cores or 1, ON_CLUSTER)
STUDY_FILES = [f"{RUN}/{name}" for name in ("study.pickle", "table.joblib", "plan.pickle")]


envvars:
    RUN_VARIABLE,


wildcard_constraints:
    batch=r"\d+",


onstart:
    if not BEGUN:
        try:
            STUDY.begin()
        except AblativeError as error:
            refuse(error)


onsuccess:
    if STUDY.is_finished and not BEGUN:
        print(f"Report: {STUDY.results.path / 'report.html'}")


def batches_of(*families):
    """The finished batches. A cluster's are known only once H0 has been timed."""

    def markers(wildcards):
        if SCHEDULE.slots is None:
            checkpoints.baseline.get()
        return [
            f"{RUN}/{family}/{batch}.done"
            for family in families
            for batch in range(SCHEDULE.batches(family))
        ]

    return markers

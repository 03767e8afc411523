"""Ablative: fit H0, fan out into variants, score them, and report."""

from ablative.errors import AblativeError
from ablative.run import Run


def refuse(error):
    print(f"ablative: {error}", file=sys.stderr)
    sys.exit(error.exit_status)


# Not `configfile:`, which would merge the example's keys into every other study.
try:
    STUDY = Run.from_environment() or Run.for_config(
        Path((workflow.overwrite_configfiles or ["config.yaml"])[-1]),
        workflow.config_settings.config,
    )
except AblativeError as error:
    refuse(error)


workdir: STUDY.results.work


include: "workflow/rules/common.smk"
include: "workflow/rules/baseline.smk"
include: "workflow/rules/drops.smk"
include: "workflow/rules/searches.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    localrule: True
    input:
        f"{RUN}/published",

"""`ablative gate`."""

from pathlib import Path

from ablative.cli.run import bring_up_to_date
from ablative.common.errors import InputError, RunError, listing
from ablative.report.terminal import say
from ablative.results.loading import read_report
from ablative.runtime.run import Run


def hold_to_rules(config: Path, cores: int | None, profile: str | None) -> None:
    run = Run.for_config(config)
    if not (run.config.require.needed or run.config.require.not_needed):
        raise InputError(
            f"{config} has no rules. Add 'require: {{needed: [...], not_needed: [...]}}'."
        )
    if not (run.is_current(apart_from={"require"}) and run.model_is_unchanged()):
        raise RunError(
            f"{run.results.path} holds no current results of this study. Run 'ablative run' first."
        )
    if not run.is_current():  # new rules may need a variant or two
        bring_up_to_date(run, config, cores, profile, [])
    report = read_report(run.results.path)
    rules = [(study, rule) for study in report.studies for rule in study.gate]
    for study, rule in rules:
        where = f" with {study.experiment.label}" if study.experiment and study.across else ""
        outcome = "pass" if rule.passed else "FAIL"
        say(f"{outcome}  {rule.rule} {listing(rule.parts, 50)}{where}: {rule.verdict} ({rule.why})")
    voiding = report.voiding if report.gate_voided else []
    for finding in voiding:
        say(f"FAIL  {finding.code}: {finding.message}")
    if failed := sum(not rule.passed for _, rule in rules) + len(voiding):
        raise RunError(f"The gate failed on {failed} of {len(rules) + len(voiding)} checks.")
    say("The gate passed.")

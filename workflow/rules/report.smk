rule score:
    """Intervals, verdicts and tables, from the stored predictions."""
    input:
        STUDY_FILES,
        batches_of(*SCHEDULE.families),
        plan=f"{RUN}/plan.json",
    output:
        temp(directory(f"{RUN}/staged")),
        f"{RUN}/report.json",
    log:
        f"{RUN}/logs/score.log",
    threads: SCHEDULE.wide_threads
    resources:
        **SCHEDULE.resources("score"),
    params:
        run=RUN,
    script:
        "../../scripts/score.py"


rule report:
    """Plots, pages and the manifest; then everything moves into the results folder."""
    input:
        rules.score.output,
    output:
        f"{RUN}/published",
    log:
        f"{RUN}/logs/report.log",
    retries: 0
    threads: SCHEDULE.wide_threads
    params:
        run=RUN,
    script:
        "../../scripts/report.py"

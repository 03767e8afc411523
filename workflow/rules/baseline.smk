checkpoint baseline:
    """Check the input, fit H0, and pack the variants into batches."""
    output:
        temp(STUDY_FILES),
        plan=f"{RUN}/plan.json",
    log:
        f"{RUN}/logs/baseline.log",
    threads: SCHEDULE.wide_threads
    resources:
        **SCHEDULE.resources("baseline"),
    params:
        run=RUN,
        slots=SCHEDULE.slots,
    script:
        "../../scripts/baseline.py"

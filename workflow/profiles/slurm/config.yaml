# To change a setting, copy this folder and pass the copy to --profile.
executor: slurm
jobs: 100                 # at once
retries: 3                # each with more memory and time
show-failed-logs: true    # so that the cause is seen before the retries end
latency-wait: 60          # for a shared file system to show a job's files
slurm-status-command: squeue                  # sacct needs accounting, and can miss a cancelled job
slurm-init-seconds-before-status-checks: 5    # also the first interval between polls

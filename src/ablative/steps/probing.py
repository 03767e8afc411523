"""The program behind `Run.model_is_unchanged`. It has a process of its own, since the model may
crash, and Snakemake should not import it."""

import json
import os
import sys
from pathlib import Path

from threadpoolctl import threadpool_limits

from ablative.config.load import config_from
from ablative.config.schema import ExperimentConfig
from ablative.runtime.processes import end_with_parent
from ablative.runtime.run import UNCHANGED
from ablative.studies import experiment_trust
from ablative.studies.loading import load_study
from ablative.studies.trust import holds

if __name__ == "__main__":
    end_with_parent()
    keys, store = json.load(sys.stdin)
    config, home = config_from(keys), Path(sys.argv[1])
    os.chdir(home)
    if isinstance(config, ExperimentConfig):
        experiment, _ = experiment_trust.load_experiment(config, home)
        sys.exit(UNCHANGED if experiment_trust.holds(experiment, Path(store)) else 0)
    with threadpool_limits(1):
        study, _ = load_study(config, home)
    with threadpool_limits(config.threads):
        sys.exit(UNCHANGED if holds(study, Path(store)) else 0)

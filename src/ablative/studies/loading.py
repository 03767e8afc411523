"""From a config to a study, with the user's code loaded and its files noted."""

from pathlib import Path

import pyarrow as pa

from ablative.backends.sklearn.build import import_classes
from ablative.backends.sklearn.source import files_read, load_model, make_importable, search_folders
from ablative.config.schema import AnyConfig, ExperimentConfig
from ablative.engine.study import Study
from ablative.io import read_table
from ablative.runtime.provenance import file_digests
from ablative.studies.experiment_trust import load_experiment
from ablative.studies.from_config import study_from_config


def load_study(config: AnyConfig, home: Path) -> tuple[Study, dict[str, str | None]]:
    """The study, and the digest of each file that its model and metrics come from."""
    if isinstance(config, ExperimentConfig):
        return load_experiment(config, home)
    source, folders = config.model.source, search_folders(config.model.source, home)
    make_importable(folders)
    with files_read(folders) as files:
        model = load_model(source) if source else None
        import_classes(config.model_dump(include={"model", "ablate"}))
    code = file_digests(sorted(files))
    dataset = read_table(config)
    with files_read(folders) as scoring_files:  # inputs too, but no part of the key of the fits
        study = study_from_config(config, dataset, model, code)
    del dataset
    pa.default_memory_pool().release_unused()
    return study, file_digests(sorted(scoring_files)) | code

from pathlib import Path

from ablative import steps

family = Path(snakemake.output[0]).parent.name
steps.batch(snakemake.params.run, family, int(snakemake.wildcards.batch), snakemake.log[0])

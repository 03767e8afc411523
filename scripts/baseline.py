from ablative import steps

steps.baseline(snakemake.params.run, snakemake.params.slots, snakemake.threads, snakemake.log[0])

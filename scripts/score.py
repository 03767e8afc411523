from ablative import steps

steps.score(snakemake.params.run, snakemake.threads, snakemake.log[0])

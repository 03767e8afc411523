from ablative import steps

steps.report(snakemake.params.run, snakemake.threads, snakemake.log[0])

"""Snakemake's own command, without the second that it waits at exit for an idle timer."""

import os
import sys

from snakemake.cli import main

if __name__ == "__main__":
    try:
        main()
    except SystemExit as end:
        if end.code:
            raise
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)

"""`blockformer posterior --ray`, for `ray job submit -- python jobs/posterior.py MAP`."""

import sys
from pathlib import Path

# The code beside this file is the code that runs, installed or not. The job sends it to its workers.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "platform"))

from blockformer.cli import main

if __name__ == "__main__":
    main(["posterior", "--ray", *sys.argv[1:]], prog_name="blockformer")

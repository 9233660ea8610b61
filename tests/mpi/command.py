"""The training command, with the flags in the variable FLAGS."""

import os
import shlex

from baselines import run

if __name__ == "__main__":
    run.main(shlex.split(os.environ["FLAGS"]))

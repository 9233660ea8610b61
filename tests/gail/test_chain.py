"""The manual's walk from an expert to its imitators, with the step counts cut down."""

import re
import shlex

import numpy as np
import pytest

import baselines
from baselines import run
from baselines.__main__ import main
from baselines.gail.dataset.mujoco_dset import Mujoco_Dset
from tests.support import ROOT


def commands():
    for block in re.findall("```sh\n(.*?)```", (ROOT / "docs/imitation.md").read_text(), re.DOTALL):
        yield from map(shlex.split, re.sub(r"=\de5", "=2048", block).replace("=5e3", "=1000").splitlines())


@pytest.mark.filterwarnings("ignore:The run ends at step")
def test_the_whole_chain():
    for command in commands():
        command.append("--seed=0")
        run.main(command[3:]) if command[0] == "python" else main(command[1:])
    expert = Mujoco_Dset("expert.npz")
    assert expert.num_traj == 10 and baselines.load("runs/cql").predict(expert.obs)[0].shape == expert.acs.shape
    clone, imitator = baselines.load("runs/bc"), baselines.load("runs/gail")
    assert np.mean(clone.predict(expert.obs)[0] == expert.acs) > 0.9
    assert imitator.algorithm == "gail" and imitator.ob_rms.mean == pytest.approx(clone.ob_rms.mean, abs=1e-6)

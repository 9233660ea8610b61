"""The manual's walk from an expert to its imitators, with the step counts cut down."""

import re
import shlex

import numpy as np
import pytest

import baselines
from baselines.__main__ import main
from baselines.gail.dataset.mujoco_dset import Mujoco_Dset
from tests.support import ROOT


def run_commands(flag):
    """Runs the block of commands that has this flag."""
    blocks = re.findall("```sh\n(.*?)```", (ROOT / "docs/algorithms/from-data.md").read_text(), re.DOTALL)
    (block,) = (each for each in blocks if flag in each)
    for line in re.sub(r"=\de[45]", "=2048", block).replace("=5e3", "=1000").splitlines():
        main([*shlex.split(line)[1:], "--seed=0"])


def test_the_chain_from_a_mix_of_episodes():
    run_commands("--alg=iql")
    assert baselines.evaluate(baselines.load("runs/iql"), None, 3, seed=0).returns.mean() > 100  # chance gets 22


def test_the_whole_chain():
    run_commands("--alg=gail")
    expert = Mujoco_Dset("expert.npz")
    assert expert.num_traj == 10
    clone, imitator = baselines.load("runs/bc"), baselines.load("runs/gail")
    assert np.mean(clone.predict(expert.obs)[0] == expert.acs) > 0.9
    assert imitator.algorithm == "gail" and imitator.ob_rms.mean == pytest.approx(clone.ob_rms.mean, abs=1e-6)

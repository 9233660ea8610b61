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


def run_commands(page):
    for block in re.findall("```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        for line in re.sub(r"=\de[45]", "=2048", block).replace("=5e3", "=1000").splitlines():
            command = [*shlex.split(line), "--seed=0"]
            run.main(command[3:]) if command[0] == "python" else main(command[1:])


def test_the_chain_from_a_mix_of_episodes():
    run_commands("offline.md")
    assert baselines.evaluate(baselines.load("runs/iql"), None, 3, seed=0).returns.mean() > 100  # chance gets 22


def test_the_whole_chain():
    run_commands("imitation.md")
    expert = Mujoco_Dset("expert.npz")
    assert expert.num_traj == 10
    clone, imitator = baselines.load("runs/bc"), baselines.load("runs/gail")
    assert np.mean(clone.predict(expert.obs)[0] == expert.acs) > 0.9
    assert imitator.algorithm == "gail" and imitator.ob_rms.mean == pytest.approx(clone.ob_rms.mean, abs=1e-6)

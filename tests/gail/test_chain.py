"""The manual's walk from an expert to the comparison plot, with its step counts cut down."""

import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines.__main__ import main
from baselines.gail import run_mujoco
from baselines.gail.dataset.mujoco_dset import Mujoco_Dset
from tests.support import ROOT, read_rows

comparison = importlib.import_module("baselines.gail.gail-eval")


def commands():
    for block in re.findall("```sh\n(.*?)```", (ROOT / "docs/imitation.md").read_text(), re.DOTALL):
        text = re.sub(r"for n in (.*?); do\n(.*?)done\n", unrolled, block, flags=re.DOTALL)
        yield from map(shlex.split, re.sub(r"=\de5", "=2048", text).replace("=5e3", "=200").splitlines())


def unrolled(loop):
    return "".join(loop[2].replace("$n", n) for n in loop[1].split())


@pytest.mark.filterwarnings("ignore:The run ends at step")
def test_the_whole_chain(capsys, monkeypatch):
    for command in commands():
        match command:
            case ["python", "-m", module, *flags]:
                importlib.import_module(module).main(flags)
            case _:
                main(command[1:])
    output, expert = capsys.readouterr().out, Mujoco_Dset("expert.npz")
    assert expert.num_traj == 10 and baselines.load("runs/cql").predict(expert.obs)[0].shape == expert.acs.shape
    assert np.mean(baselines.load("runs/bc").predict(expert.obs)[0] == expert.acs) > 0.9
    for kind in ("normalized", "unnormalized"):
        assert Path(f"result/CartPole-{kind}-deterministic-scores.png").stat().st_size > 5000

    # Each script has scored its own model, and the comparison finds the same one for each number of episodes.
    bc_1, gail_1, bc_10, gail_10 = re.findall("Average return: (.*)", output)
    assert f"BC: {bc_1} from 1, {bc_10} from 10\nGAIL: {gail_1} from 1, {gail_10} from 10\n" in output
    shutil.rmtree("checkpoint/BC.CartPole.traj_limitation_1.seed_0")
    comparison.main(["--env=CartPole", "--expert_path=expert.npz"])
    assert f"BC: {bc_10} from 10\n" in capsys.readouterr().out


def test_the_script_pretrains_trains_with_ppo_and_samples_its_own_model(capsys):
    np.savez("expert.npz", obs=np.zeros((2, 5, 3)), acs=np.full((2, 5), 1.5))
    flags = ["--env_id=Pendulum-v0", "--policy_hidden_size=8", "--no-stochastic_policy"]
    training = "--expert_path=expert.npz --algo=ppo --pretrained --BC_max_iter=50 --g_step=1 --num_timesteps=1024"
    run_mujoco.main([*flags, *training.split(), "--log_dir=logs"])
    task = (
        "ppo_gail.with_pretrained.transition_limitation_-1.Pendulum.g_step_1.d_step_1.policy_entcoeff_0."
        "adversary_entcoeff_0.001.seed_0"
    )
    assert "loss_pol_surr" in read_rows(f"logs/{task}/progress.csv")[0]
    assert "Cloned the demonstrations for 50 gradient steps" in capsys.readouterr().out

    run_mujoco.main(run_mujoco.argsparser([*flags, "--task=sample", f"--load_model_path=checkpoint/{task}/{task}"]))
    sample = Mujoco_Dset(f"{task}.Pendulum-v1.npz")
    assert sample.acs == pytest.approx(baselines.load(f"logs/{task}").predict(sample.obs)[0], abs=1e-5)


@pytest.mark.parametrize(
    ("script", "flags", "message"),
    [
        (run_mujoco, ["--env_id=CartPole-v1"], "Can't read data/deterministic.trpo.Hopper"),
        (run_mujoco, ["--task=evaluate"], "Give --load_model_path"),
        (
            run_mujoco,
            ["--env_id=CartPole-v1", "--expert_path=e.npz", "--algo=ppo", "--max_kl=1"],
            "max_kl has no effect",
        ),
        (comparison, ["--env=CartPole", "--expert_path=e.npz"], "has no model for CartPole"),
    ],
)
def test_the_scripts_name_what_is_wrong(script, flags, message, capsys):
    np.savez("e.npz", obs=np.zeros((1, 2, 4)), acs=[[0, 1]], ep_rets=[2])
    with pytest.raises(SystemExit, match="2"):
        script.main(flags)
    assert message in capsys.readouterr().err

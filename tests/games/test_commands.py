"""Teams through the commands, with workers and with real ranks."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import baselines
from baselines import decentralized, ippo, mappo
from baselines.__main__ import main
from baselines._envs import game_ids
from baselines.common.vec_env import SubprocVecEnv
from tests.forks import Command
from tests.games import envs
from tests.rank_pair import run_on_two_ranks
from tests.support import ROOT, flat_weights, has_resumed_exactly, read_rows

SMALL = ["--nsteps=16", "--num_env=2", "--num_layers=0", "--noptepochs=1", "--seed=0"]
NIM = "--env=tests.games.envs:Nim"
MODULE = "from tests.games.envs import Differ\n\ndef parallel_env(**keywords):\n    return Differ(**keywords)\n"
CONFIG = """alg: decentralized
num_timesteps: 128
seed: 0
agents:
  chooser: {alg: ppo2, nsteps: 32, num_layers: 0, lr: "lambda f: 3e-4 * f"}
  pusher:
    alg: td3
    lr: 1e-3
    learning_starts: 20
    batch_size: 8
    num_layers: 0
"""


@pytest.fixture
def own_module(monkeypatch):
    Path("my_game.py").write_text(MODULE)
    monkeypatch.syspath_prepend(".")
    yield
    sys.modules.pop("my_game", None)


def test_from_training_to_a_film(capsys):
    main(["train", "--alg=mappo", "--env=mpe2.simple_spread_v4", "--num_timesteps=64", "--log_path=run", *SMALL])
    main(["train", "--config=run/config.yaml", "--log_path=again"])
    assert Path("again/model.safetensors").read_bytes() == Path("run/model.safetensors").read_bytes()
    capsys.readouterr()
    main(["evaluate", "run", "--episodes=2", "--json", '--agents={"agent_2": "random"}'])
    result = json.loads(capsys.readouterr().out)
    assert result["mean_return"] == pytest.approx(np.mean(list(result["agent_returns"].values())))
    main(["play", "run", "--video=team.mp4"])
    assert Path("team.mp4").stat().st_size > 1000 and "agent_2=" in capsys.readouterr().out
    assert baselines.load("run").make_env().possible_agents == ["agent_0", "agent_1", "agent_2"]


def test_a_map_in_a_config_is_repeated():
    Path("team.yaml").write_text(CONFIG)
    env = "--env=tests.games.envs:Unlike"
    main(["train", "--config=team.yaml", env, "--log_path=run", "--eval_interval=64", "--eval_episodes=1"])
    main(["train", "--config=run/config.yaml", env, "--log_path=again"])
    assert Path("again/model.safetensors").read_bytes() == Path("run/model.safetensors").read_bytes()
    assert "train_freq: 8" in Path("run/config.yaml").read_text()  # so that it outlives a change of the presets
    assert {"eval_return/pusher", "pusher/critic_loss", "chooser/approxkl"} <= read_rows("run/progress.csv")[-1].keys()


def test_a_resume_needs_no_file_of_its_frozen_opponent():
    main(["train", "--alg=ippo", NIM, "--num_timesteps=32", "--log_path=old", *SMALL])
    agents = '--agents={"player_0": {"model": "old"}, "player_1": {"alg": "ppo2", "nsteps": 16, "num_layers": 0}}'
    main(["train", "--alg=decentralized", NIM, agents, "--num_timesteps=32", "--log_path=new"])
    frozen = baselines.load("old").members["player"].model
    shutil.rmtree("old")
    main(["train", "--resume", NIM, "--log_path=new", "--num_timesteps=64"])
    assert np.array_equal(flat_weights(baselines.load("new").members["player_0"].model), flat_weights(frozen))


def test_a_module_of_ones_own_is_imported_by_its_flag_and_never_by_a_file(own_module, capsys):
    main(["train", "--alg=ippo", "--env=my_game", "--num_timesteps=32", "--log_path=run", *SMALL])
    main(["evaluate", "run", "--env", "my_game", "--episodes=1"])
    Path("bare.yaml").write_text("alg: ippo\nenv: my_game\n")
    del sys.modules["my_game"], game_ids._makers["my_game"]
    for config in ("bare.yaml", "run/config.yaml"):
        with pytest.raises(SystemExit):
            main(["train", f"--config={config}", "--log_path=other"])
        assert "--env=my_game" in capsys.readouterr().err and "my_game" not in sys.modules
    with Command("evaluate", "run") as refused:
        assert "never imports a module" in refused.finish(status=2)[1]


def test_workers_give_the_same_bits():
    keywords = {"total_timesteps": 64, "nsteps": 16, "num_layers": 0, "seed": 0, "preset": True}
    with SubprocVecEnv([envs.Secret] * 2) as workers:
        spread = mappo.learn(env=workers, **keywords)
    alone = mappo.learn(env=envs.Secret, num_env=2, **keywords)
    assert np.array_equal(flat_weights(spread), flat_weights(alone))


def test_wrappers_get_the_pettingzoo_env():
    wrappers = ["pettingzoo.utils:turn_based_aec_to_parallel"]
    team = ippo.learn(
        env="pettingzoo.classic.tictactoe_v3", total_timesteps=64, nsteps=32, num_env=2, wrappers=wrappers
    )
    assert set(baselines.evaluate(team, None, 3).agent_returns["player_1"]) <= {-1, 0, 1}  # an empty mask is a wait
    assert not hasattr(type(team.make_env()), "last")


def test_the_manuals_examples():
    page = (ROOT / "docs/guides/multi-agent.md").read_text()
    (simultaneous, in_turns), (config,) = (re.findall(f"```{x}\n(.*?)```", page, re.DOTALL) for x in ("python", "yaml"))
    exec(simultaneous, {})  # noqa: S102
    team = ippo.learn(env="pettingzoo.classic.tictactoe_v3", total_timesteps=0)
    (env := team.make_env()).reset()
    exec(in_turns, {"team": team, "env": env, "state": None})  # noqa: S102
    Path("tag.yaml").write_text(config)
    main(["train", "--config=tag.yaml", "--num_timesteps=64", "--log_path=tag"])
    assert not env.agents and list(baselines.load("tag").members) == ["adversary", "agent_0"]


def test_a_sweep_and_its_report():
    flags = ["--alg=ippo,mappo", "--env=tests.games.envs:Secret", "--num_timesteps=64", *SMALL, "--jobs=1"]
    with Command("sweep", *flags, "--log_path=sweep") as sweep:
        sweep.finish()
    main(["report", "sweep", "--metric=return/agent", "-o", "report.md"])
    assert all(name in Path("report.md").read_text() for name in ("ippo", "mappo"))


def test_ranks_with_unequal_numbers_of_moves_stay_in_step_and_resume_exactly():
    run_on_two_ranks("tests.games.ranks")  # each checkpoint compares the ranks' weights
    assert has_resumed_exactly("parts")
    assert Path("parts/model.safetensors").read_bytes() == Path("whole/model.safetensors").read_bytes()
    assert {"player_0/value_loss", "player_1/loss", "self_play/win_rate"} <= read_rows("whole/progress.csv")[-1].keys()


def test_a_team_with_a_replay_is_built_without_steps_as_a_sweep_rehearses_it():
    team = decentralized.learn(env="mpe2.simple_spread_v4", total_timesteps=0, agents={"agent_0": "deepq", "*": "ppo2"})
    assert team.members["agent_0"].model.algorithm == "deepq"

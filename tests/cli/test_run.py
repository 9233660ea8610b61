import json
import os
import pty
import re
import select
import signal
from pathlib import Path
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest

import baselines
from baselines import run
from baselines._sweep.processes import one_thread
from baselines.common import cmd_util, models
from baselines.common.cmd_util import common_arg_parser
from baselines.common.vec_env import VecNormalize
from baselines.kit import keras
from tests import toy
from tests.envs import Noise
from tests.forks import Command
from tests.support import flat_weights, read_rows, run_python

SHORT = ["--num_timesteps=128", "--nsteps=32", "--num_env=2", "--nminibatches=2", "--noptepochs=1"]
TOY = [f"--alg={toy.ALG}", "--num_timesteps=128", "--num_env=2"]


def metadata(folder):
    return json.loads(Path(folder, "metadata.json").read_text())


@pytest.fixture(scope="module")
def cartpole(tmp_path_factory):
    """The main command, in a process of its own."""
    folder = tmp_path_factory.mktemp("cartpole")
    flags = "--alg=ppo2", "--env=CartPole-v1", "--num_timesteps=4e4", "--seed=0", "--save_path=~/lr=0.1/pole"
    return folder, run_python("-m", "baselines.run", *flags, cwd=folder, HOME=str(folder))


def test_the_preset_learns_cartpole(cartpole):
    model = baselines.load(cartpole[0] / "lr=0.1" / "pole")
    assert baselines.evaluate(model, "CartPole-v1", episodes=10, seed=1).returns.mean() > 400


def test_a_pipe_gets_tables_and_no_noise(cartpole):
    folder, result = cartpole
    (run_folder,) = (folder / "runs").iterdir()
    assert result.stderr == ""
    assert "| eprewmean " in result.stdout and "\x1b" not in result.stdout
    assert f"Model: {folder}/lr=0.1/pole\nLogs:  runs/{run_folder.name}\n" in result.stdout
    assert {"log.txt", "progress.csv", "0.0.monitor.csv", "model.safetensors"} <= set(os.listdir(run_folder))
    assert metadata(run_folder)["arguments"]["lr"].startswith("lambda f:")


def test_play_goes_on_until_ctrl_c_and_writes_nothing(cartpole):
    folder, result = cartpole
    before = sorted(folder.rglob("*"))
    (path,) = re.findall(r"baselines evaluate (.*)", result.stdout)
    flags = f"--load_path={path}", "--num_timesteps=0", "--play", "--env_kwargs={'max_episode_steps': 5}"
    with Command("train", *flags, SDL_VIDEODRIVER="dummy", SDL_AUDIODRIVER="dummy") as command:
        command.wait_for("Playing until Ctrl-C.\nepisode_rew=5.0\nepisode_rew=5.0\n")
        os.kill(command.pid, signal.SIGINT)
        assert command.finish()[0].startswith("Playing")
    assert sorted(folder.rglob("*")) == before and set(Path().iterdir()) == {
        Path(command.out.name),
        Path(command.err.name),
    }


def test_a_terminal_gets_a_progress_bar():
    reader, terminal = pty.openpty()
    flags = "--env=CartPole-v1", "--log_path=run", *TOY
    with Command("train", *flags, terminal=os.ttyname(terminal), TERM="xterm", COLUMNS="100"):
        shown = ""
        while "Next:" not in shown:
            assert select.select([reader], [], [], 120)[0], shown
            shown += os.read(reader, 4096).decode(errors="replace")
    os.close(terminal)
    os.close(reader)
    assert re.search(r"128/128  return [\d.]+  [\d,]+ steps/s .*\d+:\d\d", shown)
    assert "eprewmean" not in shown and "eprewmean" in Path("run/log.txt").read_text()


def test_a_bare_help_does_not_import_tensorflow():
    Path("tensorflow.py").write_text("raise SystemExit('imported')")
    assert "--num_timesteps" in run_python("-m", "baselines.run", "--help").stdout
    assert "train" in run_python("-m", "baselines", "--help").stdout


def test_an_algorithms_help_comes_from_learn(capsys):
    with pytest.raises(SystemExit) as stop:
        run.main(["--alg=ppo2", "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert stop.value.code == 0
    assert "--nsteps=2048 Steps of each env between updates." in shown
    assert "--num_hidden=64" in shown and "--value_network=None" in shown and "--model_fn" not in shown


def test_values_are_parsed_by_type_and_stored_with_the_model():
    flags = ["--lr", "lambda f: 1e-3 * f", "--activation=tf.nn.relu", "--layer-norm", "--cliprange_vf=false"]
    env_flags = ["--env=Pendulum-v0", '--env_kwargs={"g": 2.5}', "--normalize", "--reward_scale=0.1"]
    more = ["--max_grad_norm=None", "--num_hidden=2*4", "--ent_coef", "-0.01", "--save_path=2024-10-12"]
    model = run.main(["script.py", *flags, *env_flags, *more, "--log_path=run", *SHORT])

    arguments = metadata("run")["arguments"]
    found = [arguments[name] for name in ("lr", "cliprange_vf", "max_grad_norm", "ent_coef")]
    assert found == ["lambda f: 1e-3 * f", False, None, -0.01]
    expected = {"num_layers": 2, "num_hidden": 8, "activation": "relu", "layer_norm": True, "critic_hidden": None}
    assert metadata("run")["network"]["policy"]["options"] == expected

    loaded = run.main(["--load_path=2024-10-12", "--num_timesteps=0"])
    assert np.array_equal(flat_weights(loaded), flat_weights(model))
    assert np.array_equal(loaded.predict([0.5, 0.5, 3])[0], model.predict([0.5, 0.5, 3])[0])
    assert (loaded.make_env().unwrapped.g, loaded.spec.recipe.reward_scale) == (2.5, 0.1)
    assert sorted(os.listdir()) == ["2024-10-12", "run"]


def test_a_used_folder_is_set_aside_after_its_model_is_read():
    first = run.main(["--env=CartPole-v1", "--log_path=run", *TOY])
    Path("run/notes.txt").write_text("mine")
    old_rows = Path("run/progress.csv").read_text()
    with pytest.raises(SystemExit):
        run.main(["--env=CartPole-v1", "--log_path=run", *SHORT, "--nminibatches=7"])
    assert not Path("run/.previous").exists()

    second = run.main(["--load_path=run/model.safetensors", "--log_path=run", "--lr=0", *TOY, "--num_env=1"])

    assert np.array_equal(flat_weights(first), flat_weights(second))
    assert Path("run/.previous/1/progress.csv").read_text() == old_rows
    assert os.listdir("run/.previous") == ["1"]
    assert Path("run/notes.txt").exists() and not Path("run/0.1.monitor.csv").exists()
    assert len(read_rows("run/progress.csv")) == 2


def test_a_users_env_and_network_with_untyped_options(monkeypatch):
    monkeypatch.setattr(models, "_factories", dict(models._factories))
    seen = {}

    @models.register("mine")
    def mine(hiddens=(4,), dueling=True, width=3, squash=None):
        seen.update(hiddens=hiddens, dueling=dueling, width=width, squash=squash)
        return lambda x: keras.layers.Dense(width, squash)(x)

    flags = "--network=mine", "--hiddens=[64,64]", "--dueling=false", "--width=1e1", "--squash=tf.nn.relu"
    run.main(["--env=tests.envs:Counter-v0", *flags, "--log_path=run", "--eval_interval=64", *TOY])
    assert seen == {"hiddens": [64, 64], "dueling": False, "width": 10, "squash": keras.activations.relu}
    assert [row["eval_eprewmean"] for row in read_rows("run/progress.csv")] == ["3.0", "3.0"]


@pytest.mark.parametrize(("env", "network"), [("tests.envs:Pixels-v0", "cnn"), ("Blackjack-v1", "mlp")])
def test_normalize_works_on_any_env_and_the_network_suits_it(env, network):
    model = run.main([f"--env={env}", "--normalize", "--log_path=run", *TOY])
    assert metadata("run")["network"]["policy"]["name"] == network
    assert model.spec.normalizer.ret_rms.count == pytest.approx(128.0001)
    assert len(baselines.evaluate(baselines.load("run"), episodes=2).returns) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--alg=ppo"], "There is no algorithm 'ppo'. Did you mean ppo2?"),
        (["--env=Cartpole-v1"], "Did you mean CartPole-v1?"),
        (["--env=absent_module:Thing-v0"], "'absent_module' was not found"),
        (["--env_type=mujuco"], "Did you mean mujoco?"),
        (["--gama=0.9"], "There is no option --gama. Did you mean --gamma?"),
        (["--num_timestep=5"], "Did you mean --num_timesteps?"),
        (["--pad=SAME"], "Nothing uses the option 'pad'"),
        (["--network=lstn"], "There is no network 'lstn'"),
        (["--nsteps=many"], "--nsteps must be a whole number of at least 1, not 'many'"),
        (["--nsteps"], "--nsteps must be a whole number"),
        (["--num_timesteps=-5"], "--num_timesteps: the value must be a whole number of at least 0"),
        (["--activation=tf.nn.rellu"], "Did you mean relu?"),
        (["--lr=lambda f: __import__('os').mkdir('ran')"], "is not a schedule"),
        (["--lr=__import__('os').mkdir('ran')"], "--lr must be a number"),
        (["--lr=lambda", "f:", "f"], "'f:' belongs to no flag"),
        (["--env_kwargs=g=2"], "is not a JSON object"),
        (['--env_kwargs={"gravity": 2}'], "unexpected keyword argument 'gravity'"),
        (["--env=tests.envs:Words-v0"], "Text observations are not supported"),
        (["--nminibatches=7"], "doesn't divide the batch"),
        (["--save_path=file/model"], "Can't write in .*file .* Give --save_path a place"),
        (["--save_path=out", "--log_path=out"], "names the folder"),
        (["--save_video_interval=5", "--num_timesteps=0"], "Use baselines play --video"),
        (["--log_path=file/logs"], "Give --log_path a place"),
        (["--load_path=file"], "file is cut short, damaged or not a baselines model"),
        (["--load_path={pole}", "--env=Acrobot-v1"], "doesn't fit this env.*trained on .CartPole-v1"),
        (["--load_path={pole}", "--num_hidden=3"], "Set num_hidden=64"),
    ],
)
def test_bad_input_exits_2_with_one_message_and_leaves_nothing(flags, message, cartpole, capsys):
    Path("file").touch()
    pole = str(cartpole[0] / "lr=0.1" / "pole")
    with pytest.raises(SystemExit) as stop:
        run.main(["--env=CartPole-v1", *(flag.replace("{pole}", pole) for flag in flags)])
    error = capsys.readouterr().err
    assert stop.value.code == 2
    assert re.fullmatch(f"error: .*{message}.*\n", error), error
    assert set(map(str, Path().rglob("*"))) <= {"file", "runs"}


def test_the_functions_that_scripts_import(capsys):
    args = common_arg_parser().parse_args(["--env=Hopper-v3", "--num_timesteps=64"])
    assert run.get_env_type(args) == ("mujoco", "Hopper-v4")
    assert capsys.readouterr().out == "Hopper-v3 is not available, so this runs on Hopper-v4.\n"
    with run.build_env(args) as env:
        assert isinstance(env, VecNormalize) and env.num_envs == 1
    assert run.get_learn_function_defaults("ppo2", "mujoco")["lr"](0.5) == 1.5e-4
    assert [run.get_default_network(family) for family in ("atari", "mujoco")] == ["cnn", "mlp"]

    texts = ["--load_path=2024-10-12", "--note=runs/lr=0.1/m", "--dueling=false", "--hiddens", "[64,64]", "--x=1e6"]
    expected = {"load_path": "2024-10-12", "note": "runs/lr=0.1/m", "dueling": False, "hiddens": [64, 64], "x": 1e6}
    assert run.parse_cmdline_kwargs(texts) == expected

    args.alg = toy.ALG
    model, env = run.train(args, {"nsteps": 64})
    assert model.step(env.reset())[0].shape == (1, 3)


def test_atari_gets_eight_stacked_envs_and_a_model_that_knows_them():
    args = common_arg_parser().parse_args(["--env=PongNoFrameskip-v4", "--network=cnn_small", "--num_timesteps=0"])
    model, env = run.train(args, {})
    with env:
        assert env.reset().shape == (8, 84, 84, 4)
    model.save("model")
    model = baselines.load("model")
    obs, _ = model.make_env().reset(seed=0)
    assert obs.shape == (84, 84, 4) and obs[..., 3].any() and not obs[..., :3].any()
    assert model.predict(obs)[0] in range(6)


def test_retro_trains_from_its_gamestate_beside_an_evaluation_env(capsys):
    flags = [
        f"--alg={toy.ALG}",
        "--env=Airstriker-Genesis-v0",
        "--network=cnn_small",
        "--nsteps=8",
        "--num_env=1",
        "--num_timesteps=8",
    ]
    short_games = ["--env_kwargs={'max_episode_steps': 5}", "--eval_episodes=1"]
    model = run.main([*flags, *short_games, "--gamestate=Level1", "--log_path=run"])
    assert model.spec.recipe.gamestate == "Level1"
    assert read_rows("run/progress.csv")[0]["eval_eplenmean"] == "5.0"
    with pytest.raises(SystemExit):
        run.main([*flags, "--gamestate=Level2"])
    assert "Level1" in capsys.readouterr().err


def test_with_a_sweeps_variables_only_retro_gets_workers(monkeypatch):
    monkeypatch.setattr(cmd_util, "envs_per_worker", lambda *_: 1)
    monkeypatch.setattr(cmd_util, "SubprocVecEnv", Mock(side_effect=InterruptedError))

    def starts_workers(env):
        try:
            run.build_env(common_arg_parser().parse_args([f"--env={env}", "--num_env=2"])).close()
        except InterruptedError:
            return True
        return False

    assert starts_workers("CartPole-v1")
    with one_thread():
        assert not starts_workers("CartPole-v1") and starts_workers("Airstriker-Genesis-v0")


def test_a_first_flag_that_ends_in_py_is_not_the_programs_name():
    run.main(["--save_path=model.py", "--env=CartPole-v1", "--num_timesteps=0"])
    assert Path("model.py").is_file()


def test_videos_start_at_intervals_of_env_steps():
    model = run.main(["--env=CartPole-v1", "--save_video_interval=50", "--save_video_length=5", "--log_path=run", *TOY])
    assert sorted(path.name[-10:] for path in Path("run/videos").iterdir()) == [
        "000000.mp4",
        "000025.mp4",
        "000050.mp4",
    ]
    assert model.spec.recipe.env_kwargs == {}


def test_another_limit_replaces_the_default_steps_and_a_model_brings_its_algorithm():
    flags = "--alg=trpo_mpi --env=InvertedPendulum-v5 --max_iters=2 --timesteps_per_batch=16 --log_path=run"
    run.main(flags.split())
    assert [row["TimestepsSoFar"] for row in read_rows("run/progress.csv")] == ["16", "32"]
    assert run.main(["--load_path=run", "--num_timesteps=0"]).algorithm == "trpo_mpi"


def test_a_presets_network_options_give_way_to_another_network():
    assert run.get_learn_function_defaults("trpo_mpi", "mujoco")["num_hidden"] == 32
    flags = "--alg=trpo_mpi --env_type=mujoco --env=tests.envs:Pixels-v0 --normalize_observations=false"
    model = run.main([*flags.split(), "--network=cnn_small", "--num_timesteps=0"])
    assert model.description["policy"]["name"] == "cnn_small"


def test_a_model_that_the_algorithm_cannot_start_from_is_refused_by_name(capsys):
    run.main(["--alg=a2c", "--env=CartPole-v1", "--num_timesteps=0", "--save_path=model"])
    assert run.main(["--alg=acktr", "--load_path=model", "--num_timesteps=0"]).algorithm == "acktr"
    for alg, message in (
        ("deepq", "a model of a2c, not deepq, which can't start from it"),
        ("acer", "another kind of algorithm"),
    ):
        with pytest.raises(SystemExit):
            run.main([f"--alg={alg}", "--load_path=model", "--num_timesteps=0"])
        assert message in capsys.readouterr().err


def test_small_images_get_a_padded_cnn_and_the_smallest_the_one_for_grids(monkeypatch):
    model = run.main(["--env=tests.envs:LampAndSwitch-v0", "--num_timesteps=0"])
    assert model.description["policy"]["name"] == "cnn_grid"
    spec = gymnasium.envs.registration.EnvSpec("Digits-v0", lambda: Noise(gymnasium.spaces.Box(0, 1, (28, 28, 1))))
    monkeypatch.setitem(gymnasium.registry, spec.id, spec)
    model = run.main(["--env=Digits-v0", "--num_timesteps=0"])
    assert model.description["policy"]["options"]["pad"] == "SAME"

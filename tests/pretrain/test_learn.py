import math
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import kit, pretrain
from baselines.__main__ import main
from baselines.kit.testing import Contract
from baselines.pretrain import defaults
from baselines.pretrain.data import Trajectories, read_parts
from baselines.pretrain.spaces import spec_of
from tests.pretrain import dots, trials
from tests.rank_pair import run_on_two_ranks
from tests.shortcuts import unoptimized_graphs
from tests.support import flat_weights, read_rows

ARRAYS = dots.walk(0, episodes=4, length=25, side=8)
SMALL = {"data": "dots.npz", "channels": 2, "batch_size": 4, "hidden_size": 4}


@pytest.fixture(autouse=True)
def data(isolated):
    dots.saved("dots.npz", ARRAYS)


def without(*names):
    return {name: array for name, array in ARRAYS.items() if name not in names}


def test_atc_finds_the_partner_on_held_out_data():
    """benchmarks/pretraining.py has the other methods, and the controls."""
    found = trials.trial("atc", 0, ".", total_timesteps=150, hidden_size=64, latent_size=32)
    assert found["accuracy"] > 10 * trials.CHANCE


def test_a_validation_batch_holds_no_window_twice(monkeypatch):
    sample, counts = Trajectories.sample, []
    monkeypatch.setattr(Trajectories, "sample", lambda *args: counts.append((len(args[2]), args[3])) or sample(*args))
    pretrain.learn(total_timesteps=1, validation_fraction=0.2, validation_batches=1, **SMALL | {"batch_size": 32})
    (_, trained), (held_out, validated) = counts
    assert trained == 32 > held_out == validated


@unoptimized_graphs()
def test_the_contract():
    settings = {"method": "similarity", "latent_size": 4, "validation_fraction": 0.3, "log_interval": 2}
    contract = Contract(pretrain.learn, "runs", 8, **settings, **SMALL)
    contract.check_resuming(), contract.check_warm_up(), contract.check_bad_options(), contract.check_help()
    np.testing.assert_equal(baselines.load("runs/unbroken").get_state(), contract.model.get_state())
    assert contract.model.encoder(ARRAYS["observations"][:3]).shape == (3, 8, 8, 2)
    dots.saved("dots.npz", ARRAYS | {"episode_ends": np.arange(100) == 49})
    with pytest.raises(baselines.UsageError, match="other settings: data was"):
        contract.learn("broken", resume=True)


def test_validation_is_the_end_of_each_file_after_a_gap_and_no_window_spans_an_end():
    frames = np.arange(40, dtype=np.uint8).reshape(-1, 1, 1, 1) * np.ones((4, 4, 1), np.uint8)
    ends = {"terminals": np.arange(40) == 9, "timeouts": np.zeros(40), "episode_ends": np.arange(40) == 34}
    file = dots.saved("a.npz", {"observations": frames, "actions": np.arange(40), "rewards": -np.arange(40), **ends})
    parts, method = read_parts([file, file]), type("Method", (), {"window": 3, "needs": ("actions", "rewards")})
    found = Trajectories(parts, spec_of(parts), method, 0.25)
    training, validation = [*range(8), *range(10, 25)], [30, 31, 32, 35, 36, 37]  # rows 27 to 29 are the gap
    assert found.training.tolist() == [*training, *np.add(training, 40)]
    assert found.validation.tolist() == [*validation, *np.add(validation, 40)]
    windows = found.sample(np.random.default_rng(0), found.validation[:6], 6)
    assert sorted(windows.actions.tolist()) == [[row, row + 1, row + 2] for row in validation]
    np.testing.assert_equal(windows.obs[..., 0, 0, 0], windows.actions)
    np.testing.assert_allclose(windows.rewards, windows.actions / -39, rtol=1e-6)


@pytest.mark.parametrize(
    ("frames", "space"),
    [
        (lambda x: x, spaces.Box(0, 255, (8, 8, 1), np.uint8)),
        (lambda x: x > 0, spaces.Box(0, 1, (8, 8, 1), bool)),
        (lambda x: x.transpose(0, 3, 1, 2) / 300, spaces.Box(0, 1, (1, 8, 8))),
    ],
)
def test_the_observations_are_those_of_an_rl_run(frames, space):
    obs = frames(ARRAYS["observations"])
    found = spec_of(read_parts(dots.saved("a.npz", {"observations": obs})))
    wanted = kit.EnvSpec(space, spaces.Discrete(4))
    assert found.images() == wanted.images()
    np.testing.assert_equal(found.encode_raw(obs), wanted.encode_raw(obs))


def test_an_env_gives_the_spaces_and_must_fit():
    env = gymnasium.Env()
    env.observation_space, env.action_space = spaces.Box(-5, 300, (8, 8, 1)), spaces.Discrete(6)
    model = pretrain.learn(env=env, method="inverse", total_timesteps=0, **SMALL)
    assert (model.spec.images()[0].high, model.method.head.output_shape) == (300, (None, 3, 6))
    env.observation_space = spaces.Box(0, 255, (8, 8, 4), np.uint8)
    with pytest.raises(baselines.UsageError, match="doesn't fit this env"):
        pretrain.learn(env=env, method="inverse", **SMALL)


def test_the_defaults_follow_the_actions_and_the_episodes():
    pixels = spaces.Box(0, 255, (8, 8, 1), np.uint8)
    discrete, box = (kit.EnvSpec(pixels, space) for space in (spaces.Discrete(2), spaces.Box(-1, 1)))
    names = ("steps_ahead", "shift_probability", "batch_size", "latent_size")
    found = [[defaults.method_defaults("atc", spec, 1000)[name] for name in names] for spec in (discrete, box)]
    assert found == [[3, 0.1, 512, 256], [1, 1, 256, 128]]
    lengths = [defaults.method_defaults("cpc", discrete, steps) for steps in (96, 25, 2)]
    assert [(x["burn_in"], x["sequence_length"]) for x in lengths] == [(16, 32), (4, 8), (0, 2)]


def test_weight_decay_skips_biases():
    agent = pretrain.learn(
        data="dots.npz",
        method="inverse",
        network="cnn_small",
        pad="SAME",
        hidden_size=4,
        weight_decay=0.5,
        total_timesteps=0,
    ).agent
    for variable in agent.optimizer.variables:
        variable.assign(np.ones(variable.shape))
    agent.optimizer.apply(np.zeros(sum(math.prod(x.shape) for x in agent.optimizer.variables), np.float32), 1.0)
    assert [weight.mean() for weight in agent.encoder.get_weights()] == [0.5, 1, 0.5, 1]


@pytest.mark.parametrize(
    ("arrays", "keywords", "message"),
    [
        (ARRAYS | {"observations": np.zeros((100, 4))}, {}, "has no images"),
        (without("actions"), {"method": "inverse"}, "needs actions"),
        (without("actions"), {"method": "vae", "steps_ahead": 1}, "needs actions"),
        (without("rewards"), {"method": "cpc"}, "needs rewards"),
        (without("episode_ends"), {}, "doesn't say where its episodes end"),
        (ARRAYS, {"steps_ahead": 25}, "needs 26 consecutive steps.* has 25"),
        (ARRAYS, {"validation_fraction": 0.03}, "too few steps to validate"),
        (ARRAYS, {"validation_fraction": 0.95}, "too few steps to train"),
        (ARRAYS, {"data": None}, "nothing to learn from"),
        (ARRAYS, {"data": "frames.npy"}, "numpy.savez"),
        (ARRAYS, {"data": ARRAYS["observations"]}, r"a path .*, not an array of shape \(100, 8, 8, 1\)"),
        (ARRAYS, {"method": "act"}, "no method .act.*atc"),
        (ARRAYS, {"kl_coef": 2}, "no option of atc, only of vae"),
        (ARRAYS, {"frame_stack": 4}, "describes an env"),
        (ARRAYS, {"eval_env": "CartPole-v1"}, "plays no episodes"),
        (ARRAYS | {"actions": np.zeros(100)}, {"method": "inverse", "ent_coef": 1}, "needs discrete actions"),
    ],
)
def test_refusals(arrays, keywords, message):
    dots.saved("dots.npz", arrays)
    with pytest.raises(baselines.UsageError, match=message):
        pretrain.learn(log_path="run", **SMALL | keywords)
    assert not Path("run").exists()


def test_two_ranks_average_their_gradients_and_share_the_validation():
    run_on_two_ranks("tests.pretrain.ranks")
    both, alone = (float(read_rows(f"{name}/progress.csv")[-1]["validation_loss"]) for name in ("both", "scored0"))
    assert both == pytest.approx(alone)


@unoptimized_graphs()
def test_the_command(capsys, monkeypatch):
    dots.saved("dots.npz", {"observations": ARRAYS["observations"]})  # a vae needs no more
    small = SMALL | {"method": "vae", "latent_size": 2, "warm_up_steps": 2, "log_interval": 1, "lr": 0.01}
    flags = [f"--{name}={x}" for name, x in small.items()]
    main(["pretrain", *flags, "--num_timesteps=6", "--seed=0", "--log_path=run"])
    rates = [float(row["lr"]) for row in read_rows("run/progress.csv")]
    assert rates == pytest.approx([0.005, 0.01, 0.01, 0.0085355, 0.005, 0.0014645], rel=1e-4)
    moved = dots.saved("moved.npz", {"observations": ARRAYS["observations"]})
    with monkeypatch.context() as patch:
        patch.setattr(kit.Run, "log", lambda run, metrics: run.steps == 3 and run.stop())
        main(["pretrain", "--config=run/config.yaml", f"--data={moved}", "--log_path=cut"])
    whole = flat_weights(baselines.load("run"))
    assert not np.array_equal(flat_weights(baselines.load("cut")), whole)
    main(["pretrain", "--resume", "--log_path=cut"])
    np.testing.assert_equal(flat_weights(baselines.load("cut")), whole)
    main(["plot", "run", "-o", "loss.svg"])
    assert "loss" in Path("loss.svg").read_text()
    for words, message in {
        "train --alg=pretrain": "Use baselines pretrain --data=FILE",
        "train --config=run/config.yaml": "Use baselines pretrain",
        "train --resume --log_path=run": "Use baselines pretrain --resume",
        "train --load_path=run": "Give it as --encoder_path",
        "sweep --alg=pretrain --env=CartPole-v1 --log_path=s": "Use baselines pretrain",
        "pretrain --resume --log_path=run --method=atc": "was trained with the method vae",
        **dict.fromkeys(["evaluate run", "play run", "record run", "export run -o x.onnx"], "has no policy"),
    }.items():
        with pytest.raises(SystemExit, match="2"):
            main(words.split())
        assert message in capsys.readouterr().err, words


def test_distaug_is_handed_over(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["pretrain", "--method=distaug", "--help"])
    assert "--augmentations" in (text := capsys.readouterr().out) and "--steps_ahead" not in text
    model = pretrain.learn(method="distaug", data="dots.npz", width=8, layers=1, total_timesteps=0)
    flags = "--method=distaug --data=dots.npz --width=8 --layers=1 --num_timesteps=0 --save_path=m"
    main(["pretrain", *flags.split()])
    assert model.algorithm == "distaug" and baselines.load("m").settings["width"] == model.settings["width"] == 8

import json
import signal
from pathlib import Path

import cv2
import numpy as np
import pytest

import baselines
from baselines import run
from baselines.__main__ import main


def save(*flags):
    run.main([*flags, "--num_layers=0", "--num_timesteps=0", "--seed=0", "--save_path=model"])


def test_evaluate_needs_only_the_model(capsys):
    save("--env=Pendulum-v1", '--env_kwargs={"max_episode_steps": 9}')
    expected = baselines.evaluate(baselines.load("model"), episodes=3, seed=5).returns
    capsys.readouterr()

    main(["evaluate", "model", "--episodes=3", "--seed=5", "--json"])
    assert json.loads(capsys.readouterr().out) == {
        "episodes": 3,
        "mean_return": expected.mean(),
        "std_return": expected.std(),
        "mean_length": 9,
        "success_rate": None,
        "returns": expected.tolist(),
        "lengths": [9, 9, 9],
    }
    main(["evaluate", "--episodes", "3", "--seed=5", "--stochastic", "--json", "model"])
    assert json.loads(capsys.readouterr().out)["returns"] != expected.tolist()


def test_evaluate_reports_the_success_rate(capsys):
    save("--env=tests.envs:Reach-v0")
    main(["evaluate", "model", "--env=tests.envs:Reach-v0"])
    said = capsys.readouterr().out
    assert "Return:       3 (standard deviation 0)" in said and "Success rate: 50.0%" in said


def test_play_films_each_step(capsys):
    save("--env=Pendulum-v1", '--env_kwargs={"max_episode_steps": 9}')
    main(["play", "model", "--video=films/swing.mp4", "--episodes=2", "--seed=0"])
    capture = cv2.VideoCapture("films/swing.mp4")
    frames = [capture.read()[1] for _ in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))]
    assert len(frames) == 20 and not np.array_equal(frames[0], frames[9])
    assert capsys.readouterr().out.count("episode_rew=") == 2


def test_play_without_a_display_shows_the_returns(capsys, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER"):
        monkeypatch.delenv(name, raising=False)
    save("--env=CartPole-v1", '--env_kwargs={"max_episode_steps": 3}')
    main(["play", "model", "--episodes=1"])
    assert capsys.readouterr().out.endswith("film.\nepisode_rew=3.0\n")
    monkeypatch.setattr("baselines._cli.play.episode_in", lambda info: signal.default_int_handler(signal.SIGINT, None))
    main(["play", "model"])
    assert capsys.readouterr().out.endswith("Playing until Ctrl-C.\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate"], "required: MODEL"),
        (["evaluate", "absent"], "no model file at absent"),
        (["evaluate", "model", "--env=CartPole-v1"], "doesn't fit this env"),
        (["evaluate", "model", "--episode=3"], "Did you mean --episodes?"),
        (["play", "model", "--video=film.mp4"], "gives no picture"),
        (["evaluat"], "Did you mean evaluate?"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_bad_input_exits_2(arguments, message, capsys):
    save("--env=tests.envs:Counter-v0")
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2 and message in capsys.readouterr().err
    assert [path.name for path in Path().iterdir()] == ["model"]

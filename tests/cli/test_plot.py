from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from baselines.__main__ import main
from baselines._cli import plot
from tests.logs.runs import REFERENCE, make_run, needs_reference


@pytest.fixture
def draw(monkeypatch):
    """Runs the command, and gives the panels of its picture instead of a file."""
    figures = []
    monkeypatch.setattr(plot, "save_picture", lambda figure, path: figures.append(figure))

    def run(*args):
        main(["plot", *map(str, args)])
        return figures.pop().axes

    return run


def legend_of(axes):
    return [text.get_text() for text in axes.get_legend().get_texts()]


def metadata(algorithm="ppo2", env_id="Pole-v1", **arguments):
    return {"algorithm": algorithm, "env": {"env_id": env_id}, "arguments": arguments}


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("new/a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_formats(name, start):
    main(["plot", str(make_run(Path("run"), [1, 2])), "-o", name])
    assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("band", "top"), [("std", 4 + 13**0.5), ("stderr", 4 + (13 / 3) ** 0.5), ("range", 8), ("none", None)]
)
def test_seeds_give_a_mean_with_a_band(draw, band, top):
    for seed, value in enumerate((1, 3, 8)):
        make_run(Path(f"runs/ppo2-Pole-v1-2030010112000{seed}"), [value] * 3, metadata=metadata(seed=seed))
    (axes,) = draw("runs", "--band", band)
    assert (axes.get_title(), axes.get_xlabel(), axes.get_ylabel()) == ("Pole-v1", "Timesteps", "Episode return")
    assert legend_of(axes) == ["ppo2 (3 runs)"]
    np.testing.assert_allclose(axes.lines[0].get_ydata(), 4)
    tops = [shape.get_paths()[0].vertices[:, 1].max() for shape in axes.collections]
    assert tops == pytest.approx([top] if top else [])


def test_envs_algorithms_and_settings_are_never_averaged_together(draw):
    make_run(Path("runs/try-1"), [1], metadata=metadata(lr=1))
    make_run(Path("runs/try-2"), [1], metadata=metadata("a2c", lr=2))
    make_run(Path("runs/try-3"), [1], metadata=metadata(env_id="Car-v0", lr=1))
    make_run(Path("runs/try-4"), [1], metadata=metadata(env_id="Car-v0", lr=2))
    make_run(Path("runs/try-5"), [1], "Maze-v0")
    assert {axes.get_title(): legend_of(axes) for axes in draw("runs")} == {
        "Car-v0": ["try, lr=1", "try, lr=2"],
        "Maze-v0": ["try"],
        "Pole-v1": ["try, algorithm=ppo2", "try, algorithm=a2c"],
    }


def test_runs_with_other_data_or_another_start_are_no_seeds(draw):
    for seed in range(2):
        make_run(Path(f"runs/try-1{seed}"), [1], metadata=metadata(save_path=f"out{seed}"))
        make_run(Path(f"runs/try-2{seed}"), [1], metadata=metadata(encoder_path=f"runs/atc-{seed}/model"))
        make_run(Path(f"runs/try-3{seed}"), [1], metadata=metadata(expert_path=f"demos-{seed}"))
    assert legend_of(draw("runs")[0]) == [
        "try (2 runs)",
        "try, encoder_path=runs/atc/model (2 runs)",
        "try, expert_path=demos-0",
        "try, expert_path=demos-1",
    ]


def test_seeds_are_known_by_their_folders(draw):
    for name in ("big/0", "big/1", "small/seed_0", "small/seed_1", "lr-1e-3", "lr-1e-4", "big/0/.previous/1"):
        make_run(Path("runs", name), [1, 2])
    assert legend_of(draw("runs")[0]) == ["big (2 runs)", "lr-1e-3", "lr-1e-4", "small (2 runs)"]
    assert legend_of(draw("runs/big", "--separate")[0]) == ["0", "1"]


@pytest.mark.parametrize(
    ("names", "described", "flags", "warns"),
    [
        (["x_64", "x_128"], None, [], True),
        (["x_64", "x_128"], None, ["--separate"], False),
        (["x_64", "x_128"], metadata(), [], False),
        (["x-0", "x-1"], None, [], False),
        (["x_seed64", "x_seed128"], None, [], False),
    ],
)
def test_numbers_that_may_be_a_setting_are_averaged_with_a_warning(draw, capsys, names, described, flags, warns):
    for name in names:
        make_run(Path("runs", name), [1], metadata=described)
    assert len(legend_of(draw("runs", *flags)[0])) == (2 if flags else 1)
    assert ("taken for seeds" in capsys.readouterr().err) == warns


def test_runs_that_are_still_going(draw, capsys):
    make_run(Path("runs/a-1"), [2] * 6)
    with open(make_run(Path("runs/a-2"), [4] * 3) / "monitor.csv", "a") as file:
        file.write("4.0,1")
    make_run(Path("runs/a-3"), [], progress="")
    whole, partial = (np.ma.compress_rows(np.ma.column_stack(line.get_data())) for line in draw("runs")[0].lines)
    assert (whole[-1].tolist(), partial[-1].tolist()) == ([30, 3], [60, 2])
    cut, new = capsys.readouterr().err.splitlines()
    assert cut.startswith("warning: ") and "half-written" in cut and "a-3 has no 'return'" in new


@pytest.mark.parametrize(
    ("args", "labels", "points"),
    [
        (["-y", "loss"], ("Timesteps", "loss"), [[100, 5], [300, 7]]),
        (["-y", "loss", "-x", "fps"], ("fps", "loss"), [[1, 5], [3, 7]]),
        (["-y", "length", "-x", "hours"], ("Hours", "Episode length"), [[1, 10], [2, 10]]),
        (["-x", "episodes", "--window=2"], ("Episodes", "Episode return (mean of 2 episodes)"), [[1, 1], [2, 2]]),
    ],
)
def test_choosing_the_axes(draw, args, labels, points):
    make_run(Path("run"), [1, 3], progress="LOSS,fps,misc/total_timesteps\n5,1,100\n,2,200\n7,3,300\n")
    (axes,) = draw("run", *args)
    assert (axes.get_xlabel(), axes.get_ylabel()) == labels
    assert axes.lines[0].get_xydata().tolist() == points


def test_a_long_run_is_thinned_but_keeps_its_shape(draw):
    make_run(Path("run"), range(5000))
    x, y = draw("run", "--window=1")[0].lines[0].get_data()
    assert len(x) < 1000 and x[0] < 100 and x[-1] == 50_000
    np.testing.assert_allclose(y, x / 10 - 1)


def test_names_stay_text():
    name = "_$x^$ <b>&"
    make_run(Path(name), [1], r"$\nope$", progress="$a_$\n1\n")
    main(["plot", name, "-y", "$a_$", "-y", "return", "--title", "$1 or $2", "-o", "a.svg"])
    assert {name, r"$\nope$", "$a_$", "$1 or $2", "Rows logged"} <= set(ElementTree.parse("a.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["absent"], "There is no folder absent"),
        (["empty"], "no monitor.csv or progress.csv"),
        (["new"], "No run has finished an episode"),
        (["run", "-y", "los"], "Did you mean loss?"),
        (["run", "-x", "los"], "Did you mean loss?"),
        (["run", "-o", "run/progress.csv"], ".png, .svg or .pdf"),
        (["run", "--window=0"], "--window must be a whole number of at least 1"),
        (["run", "--titel=x"], "Did you mean --title?"),
    ],
)
def test_bad_input_gives_one_message_and_no_picture(args, message, capsys):
    make_run(Path("run"), [1], progress="loss\n1\n")
    make_run(Path("new"), [])
    Path("empty").mkdir()
    with pytest.raises(SystemExit, match="2"):
        main(["plot", *args])
    assert message in capsys.readouterr().err
    assert not Path("curves.png").exists()


@needs_reference
def test_openai_baselines_runs(draw):
    assert legend_of(draw(REFERENCE)[0]) == ["a2c", "deepq", "ppo2 (2 runs)"]

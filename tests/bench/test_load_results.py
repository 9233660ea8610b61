import json

import gymnasium
import pandas as pd
import pytest

from baselines import bench
from tests.logs.runs import REFERENCE, needs_reference

HEADER = '# {"t_start": 100}\nr,l,t\n'


def play_cartpole(env):
    for seed in range(3):
        env.reset(seed=seed)
        while not any(env.step(0)[2:4]):
            pass
    env.close()
    return env.get_episode_lengths()


def test_files_merge_on_one_clock(tmp_path):
    folder = tmp_path / "run [1]"
    folder.mkdir()
    (folder / "a.monitor.csv").write_text('# {"t_start": 102}\nr,l,t\n2,20,1\n4,40,5\n')
    (folder / "b.monitor.json").write_text('{"t_start": 100}\n{"r": 1, "l": 10, "t": 1}\n{"r": 3, "l": 30, "t": 4}\n')
    table = bench.load_results(folder)
    assert table.to_dict("list") == {"index": [0, 0, 1, 1], "r": [1, 2, 3, 4], "l": [10, 20, 30, 40], "t": [1, 3, 4, 7]}
    assert table.headers == [{"t_start": 102}, {"t_start": 100}]
    assert bench.get_monitor_files(folder) == [str(folder / "a.monitor.csv")]


def test_damaged_files_hide_no_good_row(tmp_path):
    (tmp_path / "empty.monitor.csv").write_text("")
    (tmp_path / "new.monitor.csv").write_text(HEADER)
    (tmp_path / "cut.monitor.csv").write_text(HEADER + "1,10,1\n2,20,2\n3,30,3\n4,4")
    (tmp_path / "garbled.monitor.csv").write_text(HEADER + "5,,1\n")
    with pytest.warns(UserWarning) as caught:
        table = bench.load_results(tmp_path)
    assert table["r"].tolist() == [1, 2, 3]
    assert table["l"].dtype == "int64"
    said = " ".join(str(warning.message) for warning in caught)
    assert all(f"{name}.monitor.csv" in said for name in ("empty", "cut", "garbled"))
    assert "new.monitor.csv" not in said


def test_no_episode_yet_gives_an_empty_table(tmp_path):
    (tmp_path / "monitor.csv").write_text(HEADER)
    assert bench.load_results(tmp_path).to_dict("list") == {"index": [], "r": [], "l": [], "t": []}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, r"no \*monitor.csv"),
        ("", "is empty"),
        ("r,t\n1,2\n", "no column 'l'"),
        ('#{"format_version": 2}', "Upgrade"),
    ],
)
def test_nothing_readable_gives_a_named_error(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "monitor.csv").write_text(content)
    with pytest.raises(bench.LoadMonitorResultsError, match=cause):
        bench.load_results(tmp_path)


def test_a_guessed_start_is_told(tmp_path):
    (tmp_path / "a.monitor.csv").write_text(HEADER + "1,10,2\n")
    (tmp_path / "b.monitor.csv").write_text("r,l,t\n2,20,1\n")
    with pytest.warns(UserWarning, match=r"b\.monitor\.csv gives no t_start"):
        assert bench.load_results(tmp_path)["r"].tolist() == [2, 1]


def test_the_plain_format_of_other_libraries_goes_both_ways(tmp_path):
    lengths = play_cartpole(bench.Monitor(gymnasium.make("CartPole-v1"), tmp_path))
    with open(tmp_path / "monitor.csv") as file:
        assert file.read(1) == "#"
        assert json.loads(file.readline())["t_start"] > 0
        assert pd.read_csv(file)["l"].tolist() == lengths
    (tmp_path / "monitor.csv").write_bytes(b'#{"t_start": 1.5, "env_id": "None"}\nr,l,t\r\n9.0,9,0.01\r\n')
    assert bench.load_results(tmp_path).values.tolist() == [[0, 9, 9, 0.01]]


def test_stable_baselines3_and_we_read_each_other(tmp_path):
    peer = pytest.importorskip("stable_baselines3.common.monitor")
    for number, monitor in enumerate((bench.Monitor, peer.Monitor)):
        folder = tmp_path / str(number)
        folder.mkdir()
        lengths = play_cartpole(monitor(gymnasium.make("CartPole-v1"), str(folder)))
        ours, theirs = bench.load_results(folder), peer.load_results(str(folder))
        assert ours["l"].tolist() == lengths
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-5)


@needs_reference
def test_openai_baselines_monitors_load():
    table = bench.load_results(REFERENCE / "a2c-1")
    assert (len(table), len(table.headers)) == (2152, 4)
    assert table["t"].is_monotonic_increasing
    assert (table["r"] == table["l"]).all()

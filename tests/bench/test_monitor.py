import json

import gymnasium
import pytest

from baselines import UsageError, bench
from baselines._storage.locks import is_in_use


class Counter(gymnasium.Env):
    """Pays a third a step. Episodes take 3 steps and end in turn by termination and by truncation."""

    observation_space = action_space = gymnasium.spaces.Discrete(4)
    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.steps, self.episodes = 0, self.episodes + 1
        return 0, {}

    def step(self, action):
        self.steps += 1
        is_over, is_odd = self.steps == 3, self.episodes % 2 == 1
        return self.steps, 0.3333333, is_over and is_odd, is_over and not is_odd, {"note": "=1,2\n"}


def play(env, episodes=1, **options):
    for _ in range(episodes):
        env.reset(**options)
        infos = [env.step(0)[4] for _ in range(3)]
    return infos


def test_episodes_are_reported_at_their_end_and_counted():
    env = bench.Monitor(Counter(), None)
    *earlier, last = play(env, 2)
    assert not any("episode" in info for info in earlier)
    assert last["episode"] == {"r": 1.0, "l": 3, "t": env.get_episode_times()[1]}
    assert env.get_episode_rewards() == pytest.approx([0.9999999] * 2, abs=1e-12)
    assert (env.get_episode_lengths(), env.get_total_steps()) == ([3, 3], 6)


def test_the_file_is_a_json_comment_and_a_table_with_plain_line_ends(tmp_path):
    env = bench.Monitor(gymnasium.make("CartPole-v1", max_episode_steps=3), tmp_path)
    play(env, 3)
    comment, names, *rows, end = (tmp_path / "monitor.csv").read_bytes().decode().split("\n")
    assert comment.startswith("# ")
    assert json.loads(comment[1:]) == {"t_start": env.tstart, "env_id": "CartPole-v1", "format_version": 1}
    assert (names, end) == ("r,l,t", "")
    assert rows == [f"3.0,3,{round(seconds, 6)}" for seconds in env.get_episode_times()]
    env.close()


def test_close_releases_the_file(tmp_path):
    env = bench.Monitor(Counter(), tmp_path)
    assert is_in_use(tmp_path / "monitor.csv")
    env.close()
    assert not is_in_use(tmp_path / "monitor.csv")


@pytest.mark.parametrize(
    ("given", "made"), [("0.1", "0.1.monitor.csv"), ("a.monitor.csv", "a.monitor.csv"), ("new/", "new/monitor.csv")]
)
def test_file_names(tmp_path, given, made):
    bench.Monitor(Counter(), f"{tmp_path}/{given}").close()
    assert (tmp_path / made).is_file()


def test_steps_and_resets_out_of_turn():
    env = bench.Monitor(Counter(), None)
    play(env)
    with pytest.raises(RuntimeError, match="Call reset"):
        env.step(0)
    env.reset()
    env.step(0)
    with pytest.raises(RuntimeError, match="allow_early_resets"):
        env.reset()
    env.allow_early_resets = True
    play(env)
    assert env.get_episode_lengths() == [3, 3]


def test_keywords_read_back(tmp_path):
    env = bench.Monitor(Counter(), tmp_path, reset_keywords=["level"], info_keywords=["note"])
    play(env, options={"level": "007"})
    play(env, level=7)
    with pytest.raises(ValueError, match="'level'"):
        env.reset()
    env.close()
    assert bench.load_results(tmp_path)[["level", "note"]].values.tolist() == [["007", "=1,2\n"], [7, "=1,2\n"]]


@pytest.mark.parametrize(("keywords", "advice"), [("note", r"Write \['note'\]"), (["l"], "own columns")])
def test_keywords_that_would_spoil_the_table_are_refused(keywords, advice):
    with pytest.raises(UsageError, match=advice):
        bench.Monitor(Counter(), None, info_keywords=keywords)


def test_a_missing_info_keyword_is_named():
    with pytest.raises(KeyError, match="no 'score'"):
        play(bench.Monitor(Counter(), None, info_keywords=["score"]))


def test_an_earlier_file_stays_until_the_first_episode_and_is_then_set_aside(tmp_path):
    first = bench.Monitor(Counter(), tmp_path)
    play(first, 2)
    first.close()
    second = bench.Monitor(Counter(), tmp_path)
    assert len(bench.load_results(tmp_path)) == 2
    play(second)
    second.close()
    assert (len(bench.load_results(tmp_path)), len(bench.load_results(tmp_path / ".previous/1"))) == (1, 2)


def test_a_header_stays_one_comment_that_starts_no_formula(tmp_path):
    bench.ResultsWriter(tmp_path / "a", {"name": "x,=1;=2"}).close()
    bench.ResultsWriter(tmp_path / "b", "words").close()
    assert ",=" not in (text := (tmp_path / "a.monitor.csv").read_text()) and ";" not in text
    assert (tmp_path / "b.monitor.csv").read_text() == "# words\nr,l,t\n"
    assert bench.load_results(tmp_path).headers[0]["name"] == "x,=1;=2"

import json
import os
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from baselines import UsageError, _memory, bc, cql
from baselines._demos import own_layout
from baselines._demos.demonstrations import rows_of
from baselines._entrance.adapting import as_vec_env
from baselines.common.cmd_util import make_env, make_vec_env
from baselines.common.vec_env import VecNormalize
from baselines.gail.dataset.mujoco_dset import Mujoco_Dset
from baselines.kit import EnvSpec, Examples, read_demonstrations
from tests.demos.support import balance_pole, objects, played
from tests.envs import Noise

OBS, ACS = np.arange(24.0).reshape(2, 3, 4), np.array([[0, 1, 1], [1, 0, 1]])
POLE = EnvSpec(spaces.Box(-99, 99, (4,)), spaces.Discrete(2))
FLAT = {
    "observations": OBS.reshape(6, 4),
    "actions": ACS.ravel(),
    "rewards": np.arange(6),
    "next_observations": OBS.reshape(6, 4) + 1,
    "terminals": [0, 1, 0, 0, 0, 0],
    "timeouts": [0, 0, 0, 0, 1, 0],
}


def examples(spec=POLE, **arrays):
    np.savez("demo.npz", **{name: array for name, array in arrays.items() if array is not None})
    return Examples("demo.npz", spec)


@pytest.mark.parametrize(
    "arrays",
    [
        {"obs": OBS, "acs": ACS, "ep_rets": [3, 4], "rews": np.ones((2, 3))},
        {"obs": OBS.astype(np.float16), "acs": ACS[..., None].astype(float)},
        {"obs": OBS[:, :, None], "acs": ACS.astype(bool), "rews": objects([None, None])},
        {"obs": objects([OBS[0], OBS[1]]), "acs": objects([[0, 1, 1], (1, 0, 1)])},
        {
            "obs": objects([OBS.reshape(6, 4)[:1].tolist(), list(OBS.reshape(6, 4)[1:])]),
            "acs": objects([[0], [1, 1, 1, 0, 1]]),
        },
        {"obs": OBS.astype(object), "acs": ACS.astype(object)},
        {"obs": np.asfortranarray(OBS).astype(">f8"), "acs": ACS, "lens": [3, 3], "rets": [1, 2]},
        {"obs": np.pad(OBS, [(0, 0), (0, 1), (0, 0)]), "acs": ACS},
        {"obs": OBS.reshape(6, 4), "acs": ACS.ravel()},
        {"obs": OBS.reshape(6, 4), "acs": ACS.reshape(6, 1), "lens": [2, 4]},
        FLAT,
        FLAT | {"next_observations": None, "timeouts": None},
        {"observations": OBS.reshape(6, 4), "actions": ACS.ravel()},
        FLAT | {"actions": ACS.reshape(6, 1), "rewards": np.ones((6, 1)), "notes": objects([os.getcwd])},
    ],
)
def test_the_same_steps_are_read_however_they_were_saved(arrays):
    found = examples(**arrays)
    obs = found.obs(np.arange(6))
    assert obs.dtype == np.float32 and obs.tolist() == OBS.reshape(6, 4).tolist()
    assert found.samples.tolist() == ACS.ravel().tolist() and found.demos.lengths.sum() == 6


def test_one_number_for_a_box_action_is_shaped_and_clipped():
    spec = EnvSpec(POLE.observation_space, spaces.Box(-0.5, 2, (1,)))
    found = examples(spec, obs=OBS, acs=4.0 * ACS - 1)
    assert found.demos.actions.tolist() == [[-0.5], [2], [2], [2], [-0.5], [2]]
    assert found.samples.tolist() == [[-1], [1], [1], [1], [-1], [1]]


def test_discrete_observations_and_offsets():
    spec = EnvSpec(spaces.Discrete(2, start=5), spaces.Discrete(2, start=-1))
    found = examples(spec, obs=ACS + 5, acs=ACS - 1)
    assert found.obs(np.arange(6))[:, 1].tolist() == found.samples.tolist() == ACS.ravel().tolist()


def test_episodes_end_at_either_flag_and_at_the_end_of_the_file():
    demos = examples(**FLAT).demos
    assert demos.lengths.tolist() == [2, 3, 1] and demos.returns.tolist() == [1, 9, 5]
    assert demos.terminals.tolist() == [False, True, False, False, False, False]
    assert examples(**FLAT).discounts(np.arange(6), 0.5, True).tolist() == [0.5, 0, 0.5, 0.5, 0.5, 0.5]
    assert examples(**FLAT).discounts(np.arange(6), 0.5, False).tolist() == [0.5, 0, 0.5, 0.5, 0, 0]
    with pytest.raises(UsageError, match="cql needs terminals apart from timeouts"):
        examples(**FLAT | {"timeouts": None}).require(["terminals"], "cql")


def write_by_episode(path, demos):
    """In the layout of OpenAI Baselines, for three episodes of equal length."""
    episodes = np.split(np.arange(len(demos)), 3)
    obs = objects(rows_of(demos.observations, rows) for rows in episodes)
    with open(path, "wb") as file:
        np.savez(file, obs=obs, acs=demos.actions[np.array(episodes)])


@pytest.mark.parametrize("write", [own_layout.write, write_by_episode])
def test_nested_observations_come_back_from_either_layout(write):
    inner = spaces.Tuple([spaces.Discrete(3), spaces.Box(0, 255, (2, 2, 1), np.uint8)])
    env = Noise(spaces.Dict({"a/b%2F": inner, "c": spaces.Tuple([spaces.Discrete(2)] * 2)}), length=4)
    demos, spec = played(env, lambda obs: 2), EnvSpec.of(env)
    write("file", demos)
    before, after = (Examples(source, spec).obs(np.arange(12)) for source in (demos, "file"))
    assert np.array_equal(before, after)
    assert np.array_equal(before[0], spec.encode_raw(env.reset(seed=0)[0])[0][0])


def test_dicts_are_flattened_as_the_env_flattens_them(monkeypatch):
    space = spaces.Dict(
        arm=spaces.Box(-1, 1, (2,)), eye=spaces.Box(0, 255, (2, 2, 1), np.uint8), gear=spaces.Discrete(3)
    )
    registered = gymnasium.envs.registration.EnvSpec("Parts-v0", lambda: Noise(space))
    monkeypatch.setitem(gymnasium.registry, "Parts-v0", registered)
    demos, flat = played(Noise(space), lambda obs: 0, 1), make_env("Parts-v0", None)
    assert Examples(demos, EnvSpec.of(flat)).obs(np.arange(1))[0].tolist() == flat.reset(seed=0)[0].tolist()


def test_flat_observations_fit_a_dict_of_boxes():
    spec = EnvSpec(spaces.Dict(a=spaces.Box(-99, 99, (1,)), b=spaces.Box(-99, 99, (3,))), POLE.action_space)
    found = examples(spec, obs=OBS, acs=ACS).demos.observations
    assert (found["a"][1].tolist(), found["b"][1].tolist()) == ([4], [5, 6, 7])


def test_several_files_each_give_their_first_episodes_and_hold_out_their_end():
    np.savez("one.npz", obs=OBS, acs=ACS)
    np.savez("two.npz", **FLAT)
    assert Examples(["one.npz", Path("two.npz")], POLE, episodes=1).demos.lengths.tolist() == [3, 2]
    both = Examples(["one.npz", "two.npz"], POLE)
    assert both.split(1 / 3)[1].tolist() == [4, 5, 10, 11]
    with pytest.raises(UsageError, match=r"cql needs rewards, which one\.npz"):
        both.require(["rewards"], "cql")


class Command:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def ever_larger(depth):
    return [1.0] if depth == 0 else [ever_larger(depth - 1)] * 1000


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"obs": OBS}, "has no acs"),
        ({"states": OBS}, r"holds no demonstrations: its arrays are \['states'\]"),
        ({"obs": OBS[:0], "acs": ACS[:0]}, "holds no episodes"),
        ({"obs": 3, "acs": 4}, "holds no episodes"),
        ({"obs": OBS[:1], "acs": ACS}, "1 in obs, 2 in acs"),
        ({"obs": objects([OBS[0], OBS[0, :1]]), "acs": ACS}, "Episode 1 .* 1 observations and 3 actions"),
        ({"obs": objects([OBS[0], OBS[0, :, :2]]), "acs": ACS}, "observations of different shapes"),
        ({"obs": objects([[[1, 2], [3]]]), "acs": [[[0], [1]]]}, "obs of Episode 0 .* numbers of one shape"),
        ({"obs": OBS.astype(str), "acs": ACS[..., None]}, "obs of Episode 0 .* numbers of one shape"),
        ({"obs": OBS[..., :3], "acs": ACS}, r"observations are Box\[4\]: it has arrays of shape \(3,\)"),
        ({"obs": OBS, "acs": OBS}, r"actions are Discrete\(2\): it has arrays of shape \(4,\)"),
        ({"obs": OBS, "acs": 2 * ACS}, "the value 2"),
        ({"obs": OBS, "acs": ACS / 2}, "the value 0.5"),
        (
            {"obs": np.where(OBS == 13, np.nan, OBS), "acs": ACS},
            "^Episode 1 of demo.npz holds a NaN or an infinity in its observations",
        ),
        ({"obs": OBS * 1e300, "acs": ACS}, "infinity"),
        ({"obs": objects([Command()]), "acs": ACS}, "mkdir.*could run code"),
        ({"obs": objects([ever_larger(5)]), "acs": ACS}, "Unpacking obs in demo.npz would take"),
        (FLAT | {"actions": None}, "has no actions"),
        ({"obs": OBS, "acs": ACS, "ep_rets": OBS[..., 0]}, "ep_rets .* one finite number for each episode"),
        (FLAT | {"rewards": [0, 0, np.inf, 0, 0, 0]}, "Episode 1 .* in its rewards"),
        (FLAT | {"rewards": [0]}, "6 actions, 1 rewards"),
        (FLAT | {"observations": OBS}, r"6 actions, and observations of shape \(2, 3, 4\)"),
        (FLAT | {"terminals": np.full(6, np.nan)}, "other than 0 and 1"),
        ({name: np.asarray(column)[:0] for name, column in FLAT.items()}, "holds no episodes"),
        (FLAT | {"format_version": 2}, "version .2.*Upgrade"),
        (FLAT | {"actions": np.full(6, 3), "env_id": "Taxi-v4"}, "recorded on Taxi-v4"),
    ],
)
def test_bad_demonstrations_are_refused_with_the_file_and_the_cause(arrays, message):
    with pytest.raises(UsageError, match=message) as caught:
        examples(**arrays)
    assert "demo.npz" in str(caught.value) and not Path("ran").exists()


def test_a_missing_or_damaged_file_is_named():
    np.savez("whole.npz", **FLAT)
    Path("cut.npz").write_bytes(Path("whole.npz").read_bytes()[:300])
    np.save("single.npy", OBS)
    for name, message in (("absent.npz", "Can't read"), ("cut.npz", "cut short"), ("single.npy", "not an .npz")):
        with pytest.raises(UsageError, match=f"{name}.*{message}|{message} {name}"):
            read_demonstrations(name)


def test_an_archive_larger_than_the_memory_is_refused_unread(monkeypatch):
    np.savez_compressed("large.npz", obs=np.zeros((10, 1000, 100)), acs=np.zeros((10, 1000)))
    monkeypatch.setattr(_memory, "machine_memory", lambda: 10 * Path("large.npz").stat().st_size)
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(UsageError, match=r"Unpacking large\.npz would take"):
        read_demonstrations("large.npz")


@pytest.mark.parametrize(
    "column", [np.empty((5000, 1, 0)), np.empty((5000, 1, 0), object), objects([np.empty((100, 0))] * 100)]
)
def test_more_empty_rows_than_the_file_has_bytes_are_refused(column):
    np.savez("empty.npz", obs=column, acs=column)
    with pytest.raises(UsageError, match="rows that hold nothing"):
        read_demonstrations("empty.npz")


def test_a_part_of_the_observations_may_be_empty():
    parts = {"observations/none": np.empty((5000, 0)), "observations/some": np.ones((5000, 1))}
    np.savez("part.npz", actions=np.zeros(5000, np.uint8), **parts)
    assert read_demonstrations("part.npz").observations["none"].shape == (5000, 0)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_from_minaris_collector_loads_and_trains(monkeypatch):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", os.path.abspath("datasets"))
    envs = {"pole": gymnasium.make("CartPole-v1", max_episode_steps=60), "cards": gymnasium.make("Blackjack-v1")}
    for (name, env), policy in zip(envs.items(), (balance_pole, lambda obs: 1), strict=True):
        collector = minari.DataCollector(env)
        spec = EnvSpec.of(as_vec_env(env))
        expected = Examples(played(collector, policy), spec)
        collector.create_dataset(f"own/{name}-v0")
        of_env = {"observation_space": env.observation_space, "action_space": env.action_space}
        for path in (f"own/{name}-v0", f"datasets/own/{name}-v0", f"datasets/own/{name}-v0/data"):
            found = Examples(path, spec)
            np.testing.assert_equal(
                vars(found.demos) | {"source": 0, "env_id": 0},
                vars(expected.demos) | {"source": 0, "env_id": 0} | of_env,
            )
        assert found.demos.terminals.sum() == (3 if name == "cards" else 0)

    shown, keywords = Mujoco_Dset("own/pole-v0"), {"env": "CartPole-v1", "expert_path": "own/pole-v0", "seed": 0}
    cloned = bc.learn(total_timesteps=300, lr=0.01, **keywords)
    assert np.mean(cloned.predict(shown.obs)[0] == shown.acs) > 0.9
    keywords["env"] = VecNormalize(make_vec_env("CartPole-v1", None, 1, 0))
    conservative = cql.learn(total_timesteps=400, num_hidden=16, lr=0.01, actor_lr=0.01, cloning_steps=0, **keywords)
    assert np.mean(conservative.predict(shown.obs)[0] == shown.acs) > 0.9


def test_minari_never_gets_to_make_the_env_that_a_file_names(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", "nowhere")
    Path("set/data").mkdir(parents=True)
    Path("set/data/metadata.json").write_text(json.dumps({"env_spec": {"entry_point": "os:getcwd"}}))
    with pytest.raises(UsageError, match="set is not a Minari dataset"):
        read_demonstrations("set")
    with pytest.raises(UsageError, match=r"no Minari dataset in nowhere.*\.\[minari\]"):
        read_demonstrations("D4RL/door/human-v2")


def test_mujoco_dset_gives_passes_over_its_splits():
    np.savez(
        "demo.npz", obs=np.arange(40).reshape(4, 5, 2) / 2, acs=np.arange(20.0).reshape(4, 5), ep_rets=[1, 3, 9, 9]
    )
    data = Mujoco_Dset("demo.npz", traj_limitation=2)
    assert (data.num_traj, data.num_transition, data.avg_ret, data.std_ret) == (2, 10, 2, 1)
    assert data.get_next_batch(-1, "val")[1].tolist() == [7, 8, 9]
    batches = [data.get_next_batch(2, "train") for _ in range(7)]
    obs, acs = map(np.concatenate, zip(*batches, strict=True))
    assert np.array_equal(obs[:, 0], acs) and sorted(acs[:7]) == sorted(acs[7:]) == list(range(7))
    assert Mujoco_Dset("demo.npz", randomize=False).get_next_batch(22)[1].tolist() == [*range(20), 0, 1]
    with pytest.raises(UsageError, match="split must be"):
        data.get_next_batch(1, "test")

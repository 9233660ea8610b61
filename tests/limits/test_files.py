"""Small files that declare, or unpack to, far more than they hold."""

import json
import os
import pickle
import sys
import tracemalloc
import zipfile
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import baselines
from baselines import UsageError, _memory, run
from baselines._demos.reading import read_demonstrations
from baselines._storage import safe_pickle
from baselines._storage.model_file import MODEL_FORMAT
from baselines.her.replay import DemonstrationReplay
from baselines.kit import EnvSpec, Examples, GoalLayout, UnitActions
from tests.contract.subjects import learn
from tests.limits.test_options import nothing_large_is_made

WIDE = {"network/policy/options/num_hidden": 20_000, "network/policy/options/num_layers": 2}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")

    def state_of(alg):
        if not (folder / alg).exists():
            learn(alg, folder / "logs", steps=0).save(folder / alg)
        return MODEL_FORMAT.read(folder / alg)

    return state_of


def write_edited(state, edits, path="edited"):
    for route, value in edits.items():
        *parents, last = route.split("/")
        node = state
        for key in parents:
            node = node[key]
        assert last in node
        node[last] = value
    MODEL_FORMAT.write(path, state)


@pytest.mark.parametrize(
    ("alg", "edits"),
    [
        *((alg, WIDE) for alg in ("ppo2", "sac", "c51", "her", "gail")),
        ("ppo2", {"network/policy/options/num_layers": 1000, "network/policy/options/num_hidden": 1}),
        ("ppo2", {"env/recipe/frame_stack": 10**8}),
        ("ppo2", {"env/recipe/frame_stack": 1000}),
        ("ppo2", {"env/action_space/n": 10**9}),
        ("ppo2", {"env/action_space/n": 10**6}),
        ("gail", {"env/observation_space": {"type": "MultiBinary", "shape": [10**5, 10**4]}}),
        ("gail", {"settings/hidden_size": 20_000}),
        ("rnd", {"settings/predictor_hidden": 20_000}),
        ("c51", {"settings/num_atoms": 10**9}),
        ("c51", {"network/hiddens": [8000, 8000]}),
    ],
)
def test_a_model_that_declares_more_than_it_holds_is_refused(saved, alg, edits):
    write_edited(saved(alg), edits)
    with nothing_large_is_made(), pytest.raises(UsageError, match=r"edited (declares|doesn't fit this network, which)"):
        baselines.load("edited")


def test_a_run_does_not_start_or_resume_from_such_a_model(saved, capsys):
    write_edited(saved("ppo2"), WIDE)
    MODEL_FORMAT.write("sound", saved("ppo2"))
    run.main(["--load_path=sound", "--nsteps=8", "--num_timesteps=8", "--log_path=run"])
    (newest,) = Path("run").glob("checkpoints/*/model.safetensors")
    write_edited(MODEL_FORMAT.read(newest), WIDE, newest)
    for flags, message in (
        (["--load_path=edited"], "which has at least 400,"),
        (["--load_path=edited", "--alg=a2c"], "which has at least 400,"),
        (["--resume", "--log_path=run"], "has another network than this one"),  # the run's own settings build it
    ):
        with nothing_large_is_made(), pytest.raises(SystemExit) as caught:
            run.main([*flags, "--num_timesteps=100"])
        assert caught.value.code == 2 and message in capsys.readouterr().err


def test_what_another_algorithm_adds_to_a_loaded_policy_need_not_be_in_the_file(saved):
    MODEL_FORMAT.write("sound", saved("ppo2"))
    model = learn("rnd", "logs", steps=0, keywords={"load_path": "sound", "predictor_hidden": 1100})
    assert model.agent.novelty.predictor.count_params() + model.agent.novelty.target.count_params() > 2**22


def test_loading_acktr_makes_no_factors():
    learn("acktr", "logs", steps=0, keywords={"num_hidden": 20_000, "num_layers": 1}).save("wide")
    with nothing_large_is_made():
        assert "_optimizer" not in vars(baselines.load("wide"))


class Reduced:
    def __init__(self, *parts):
        self.parts = parts

    def __reduce__(self):
        return self.parts


def array_with(*state):
    return Reduced(*np.empty(0).__reduce__()[:2], (1, *state))


EMPTY, SHARED = np.empty((10**9, 0)), bytes(10**7)


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(Reduced(np.dtype, ("V8",), (3, "|", (np.dtype("f8"), (EMPTY,)), None, None, 8, 1, 0)), 4),
        pickle.dumps(Reduced(np.dtype, ("V8",), (3, "|", None, ("a",), {"a": (EMPTY, 0)}, 8, 1, 0)), 4),
        pickle.dumps(array_with(([0], 10**8), np.dtype("f8"), False, b""), 4),
        pickle.dumps(array_with((1,), np.dtype([("a", "O", (10**8,))]), False, [(None,)]), 4),
        b"\x80\x05" + pickle.BYTEARRAY8 + (10**9).to_bytes(8, "little"),
    ],
    ids=["empty shape", "empty field", "repeated list", "huge item", "bytearray"],
)
def test_a_crafted_old_model_takes_little_memory(content):
    Path("old").write_bytes(content)
    with nothing_large_is_made(), pytest.raises(UsageError, match=r"damaged|far more data"):
        baselines.load("old", env="CartPole-v1")


def test_a_pickle_may_not_repeat_its_data_or_make_endless_objects(monkeypatch):
    monkeypatch.setattr(safe_pickle, "PICKLE_INSTRUCTIONS", safe_pickle.PICKLE_INSTRUCTIONS._replace(most=1000))
    Path("copies").write_bytes(pickle.dumps([Reduced(bytearray, (SHARED,)) for _ in range(40)], 4))
    Path("objects").write_bytes(b"\x80\x04" + pickle.NONE * 1001 + pickle.STOP)
    for name, message in (("copies", "far more data"), ("objects", "too many objects")):
        with pytest.raises(UsageError, match=message):
            baselines.load(name, env="CartPole-v1")


def zeros(*shape):
    return np.broadcast_to(np.uint8(0), shape)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"observations": zeros(21_000_000), "actions": zeros(21_000_000)}, "21,000,000 steps"),
        ({"obs": zeros(3, 7_000_000), "acs": zeros(3, 7_000_000)}, "21,000,000 steps"),
        ({"obs": zeros(300_000, 1, 1), "acs": zeros(300_000, 1, 1)}, "300,000 episodes"),
        ({"observations": zeros(10**6), "actions": zeros(10**6)}, "would take 0.1 GB"),
        ({"obs": zeros(10, 101, 20_000), "acs": zeros(10, 100)}, "would take 0.1 GB"),
    ],
)
def test_demonstrations_are_refused_by_their_headers(arrays, message, monkeypatch):
    np.savez_compressed("demos.npz", **arrays)
    monkeypatch.setattr(_memory, "machine_memory", lambda: 5 * 10**7)
    monkeypatch.delattr(np.lib.format, "read_array")
    with pytest.raises(UsageError, match=message):
        read_demonstrations("demos.npz")


def test_an_archive_that_unpacks_without_bound_is_refused():
    with zipfile.ZipFile("demos.npz", "w", zipfile.ZIP_BZIP2) as archive, archive.open("obs.npy", "w") as member:
        np.save(member, np.zeros(3))
    with pytest.raises(UsageError, match="doesn't compress that way"):
        read_demonstrations("demos.npz")


def peak_of(function):
    tracemalloc.start()
    try:
        return function(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_bytes_stay_bytes_whatever_the_space(dtype):
    frames = np.broadcast_to(np.arange(250, dtype=np.uint8)[:, None, None, None], (250, 400, 400, 1))
    np.savez("bytes.npz", observations=frames, actions=zeros(250))
    interface = EnvSpec(spaces.Box(0, 255, frames.shape[1:], dtype), spaces.Discrete(2))
    examples, peak = peak_of(lambda: Examples("bytes.npz", interface))
    assert examples.demos.observations.dtype == np.uint8 and peak < 2 * frames.size
    np.testing.assert_array_equal(examples.obs(np.array([7, 249])), frames[[7, 249]].astype(dtype), strict=True)


def test_the_fingerprint_does_not_depend_on_the_files_dtype():
    interface = EnvSpec(spaces.Box(0, 255, (2,)), spaces.Discrete(2))
    for dtype in ("uint8", "float32"):
        np.savez(f"{dtype}.npz", observations=np.arange(6, dtype=dtype).reshape(3, 2), actions=np.ones(3, dtype))
    assert Examples("uint8.npz", interface).fingerprint() == Examples("float32.npz", interface).fingerprint()


def test_her_keeps_images_as_bytes():
    goal, image = spaces.Box(0, 999, (1,)), spaces.Box(0, 255, (50, 50, 1), np.uint8)
    space = spaces.Dict(observation=image, achieved_goal=goal, desired_goal=goal)
    steps = np.arange(200, dtype=np.uint8)
    arrays = {"actions": zeros(200, 1)}
    for side, values in (("observations", steps), ("next_observations", steps + 1)):
        arrays[f"{side}/observation"] = np.broadcast_to(values[:, None, None, None], (200, *image.shape))
        arrays[f"{side}/achieved_goal"] = arrays[f"{side}/desired_goal"] = values[:, None]
    np.savez("goals.npz", **arrays)
    interface = EnvSpec(space, spaces.Box(-1, 1, (1,)))
    env = SimpleNamespace(layout=GoalLayout(space), judges_termination=False, rewards=lambda ag, *_: 0 * ag[:, 0])
    replay = DemonstrationReplay(
        Examples("goals.npz", interface), env, UnitActions(interface.actions, "her"), "none", 0
    )
    sample = replay.sample(np.random.default_rng(0), 50)
    assert replay.table.nbytes < 200 * 100 and len(set(sample.ag.flat)) > 20
    assert (sample.o == sample.ag).all() and (sample.o_2 == sample.ag + 1).all() and sample.o.shape == (50, 2500)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_minaris_metadata_neither_imports_nor_hides_sizes(monkeypatch):
    minari, h5py = pytest.importorskip("minari"), pytest.importorskip("h5py")
    monkeypatch.setenv("MINARI_DATASETS_PATH", os.path.abspath("datasets"))
    collector = minari.DataCollector(gymnasium.make("CartPole-v1"))
    collector.reset(seed=0)
    collector.step(0)
    collector.create_dataset("own/pole-v0")
    Path("minari_marker.py").write_text("Env = None")
    monkeypatch.syspath_prepend(os.getcwd())
    file = Path("datasets/own/pole-v0/data/metadata.json")
    sound = json.loads(file.read_text())
    spec = json.dumps(json.loads(sound["env_spec"]) | {"entry_point": "minari_marker:Env"})
    marked = sound | {"env_spec": spec, "eval_env_spec": spec}

    file.write_text(json.dumps(marked))
    assert len(read_demonstrations("own/pole-v0")) == 1
    for metadata in (
        *(marked | {"action_space": value} for value in (None, "null", '{"type": "minari_marker"}')),
        {name: value for name, value in marked.items() if name != "action_space"},
        marked | {"data_format": "minari_marker"},
        marked | {"total_episodes": 10**9},
    ):
        file.write_text(json.dumps(metadata))
        with nothing_large_is_made(), pytest.raises(UsageError):
            read_demonstrations("own/pole-v0")
    assert "minari_marker" not in sys.modules

    file.write_text(json.dumps(sound))
    with h5py.File(file.with_name("main_data.hdf5"), "a") as opened:
        del opened["episode_0/observations"]
        opened.create_dataset("episode_0/observations", (10**8, 4), "u1", chunks=True)
    with nothing_large_is_made(), pytest.raises(UsageError, match="99,999,999 steps"):
        read_demonstrations("own/pole-v0")

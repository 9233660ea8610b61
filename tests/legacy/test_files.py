"""Reading joblib's format, and refusing what is not a model."""

import os
import pickle
import zlib
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import pytest
from joblib.numpy_pickle import NumpyArrayWrapper

import baselines
from baselines import UsageError
from baselines._legacy import joblib_file
from baselines._legacy.joblib_file import is_joblib_file, read_arrays
from baselines._legacy.old_model import open_old_model
from tests.legacy.old_files import cartpole_file
from tests.support import run_python

ARRAYS = {
    "c": np.arange(6, dtype=np.float32).reshape(2, 3),
    "fortran": np.asfortranarray(np.arange(24.0).reshape(2, 3, 4)),
    "big_endian": np.arange(3, dtype=">f4"),
    "no_axes": np.array(2.5),
    "scalar": np.float32(0.5),
}


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def dump(content, **how):
    joblib.dump(content, "old", **how)
    return Path("old")


@pytest.mark.parametrize("is_padded", [True, False])
@pytest.mark.parametrize(
    "how",
    [{"protocol": protocol} for protocol in (2, 3, 4, 5)]
    + [{"compress": method} for method in (1, 3, 6, 9, "gzip", "bz2", "xz", "lzma")],
    ids=str,
)
def test_what_joblib_writes_is_read(how, is_padded, monkeypatch):
    if not is_padded:  # as before joblib 1.2
        fields = ("subclass", "shape", "order", "dtype")
        monkeypatch.setattr(
            NumpyArrayWrapper, "__init__", lambda self, *a, **_: vars(self).update(zip(fields, a, strict=True))
        )
    path = dump({f"{name}:0": array for name, array in ARRAYS.items()}, **how)
    assert is_joblib_file(path)
    np.testing.assert_equal(read_arrays(path), ARRAYS)


@pytest.mark.parametrize("length", [0x0380, 0x9C78, 0x5D])
def test_our_own_files_may_begin_like_a_pickle(length):
    Path("ours").write_bytes(length.to_bytes(8, "little") + b"{}")
    assert open_old_model("ours") is None


@pytest.mark.parametrize("how", [{}, {"compress": 3}, {"compress": "bz2"}, {"compress": "xz"}], ids=str)
def test_every_cut_is_refused(how):
    whole = dump(ARRAYS, **how).read_bytes()
    for length in range(6, len(whole), 7):
        Path("old").write_bytes(whole[:length])
        with pytest.raises(UsageError, match="cut short"):
            read_arrays(Path("old"))


@pytest.mark.parametrize("how", [{}, {"compress": 3}], ids=str)
def test_a_changed_byte_gives_a_model_or_a_clear_error(how):
    whole, rng, refused = Path(cartpole_file(num_hidden=3).save(**how)).read_bytes(), np.random.default_rng(0), 0
    for place in rng.integers(len(whole), size=150):
        Path("old").write_bytes(whole[:place] + bytes([whole[place] ^ 1 << rng.integers(8)]) + whole[place + 1 :])
        try:
            open_old_model("old")
        except UsageError:
            refused += 1
    assert refused > 50


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": Trap()}, "mkdir.*could run code"),
        ({"a": np.array([Trap()], object)}, "other than numbers"),
        ([np.zeros(3)], r"list without names.*\.save\(new_path\)"),
        ({"a": "text"}, "not of named weights"),
        ({"pi/pol/fc1/kernel:0": np.zeros(3)}, "holds no model of a2c, "),
        ({"a2c_model/vf/b:0": np.zeros(1), "ppo2_model/vf/b:0": np.zeros(1)}, "a2c and ppo2 at once"),
    ],
)
def test_other_contents_are_refused(content, message):
    with pytest.raises(UsageError, match=message):
        baselines.load(dump(content), env="CartPole-v1")
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("pickled", "advice"),
    [
        (cloudpickle.dumps((b"PK", {"q_func": lambda x: x, "num_actions": 2})), r"load_act\(path\)\.save"),
        (b"\x80\x03cbaselines.her.ddpg\nDDPG\n)\x81.", r"pickle\.load\(file\)\.save"),
        (cloudpickle.dumps(lambda: None), "make_model.pkl has no weights"),
        (b"\x04\x22\x4d\x18 and so on", "Store it uncompressed"),
        (pickle.dumps(dict.fromkeys("abcdef", np.zeros(999))), "repeats its arrays"),
    ],
    ids=["save_act", "her", "make_model", "lz4", "repeats"],
)
def test_other_files_are_refused_with_advice(pickled, advice):
    Path("old.pkl").write_bytes(pickled)
    with pytest.raises(UsageError, match=advice):
        baselines.load("old.pkl")


@pytest.mark.parametrize("path", ["saved", "saved/model", "saved/model.index", "saved/model.data-00000-of-00001"])
def test_a_tensorflow_checkpoint_is_refused_with_advice(path):
    os.mkdir("saved")
    for name in ("checkpoint", "model.index", "model.meta", "model.data-00000-of-00001"):
        Path("saved", name).write_bytes(b"\n")
    with pytest.raises(UsageError, match=r"TensorFlow 1 checkpoint.*save_variables"):
        baselines.load(path)


@pytest.mark.parametrize("shape", [(2**40, 2**10), (-1,), (2.0,)])
def test_a_false_shape_is_refused(shape, monkeypatch):
    monkeypatch.setattr(NumpyArrayWrapper, "__getstate__", lambda self: vars(self) | {"shape": shape}, raising=False)
    with pytest.raises(UsageError, match="damaged"):
        read_arrays(dump({"a": np.zeros(2)}))


def test_unpacking_is_bounded(monkeypatch):
    monkeypatch.setattr(joblib_file, "_ALWAYS_UNPACKED", 2**20)
    Path("old").write_bytes(zlib.compress(pickle.dumps({"a": np.zeros(2**18)})))
    with pytest.raises(UsageError, match="unpacks to over 1 MB"):
        open_old_model("old")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pi/attention/w": np.ones(3)}, "unknown variable ppo2_model/pi/attention/w"),
        ({"pi/mlp_fc1/w": np.ones((8, 9))}, r"different widths \[8, 9\]"),
        ({"pi/mlp_fc1/w": np.ones((0, 8))}, r"has the shape \(0, 8\)"),
        ({"pi/mlp_fc1/b": None}, "lacks ppo2_model/pi/mlp_fc1/b"),
        ({"pi/w": None, "pi/b": None}, "lacks ppo2_model/pi/w"),
        ({"vf/b": np.float32([np.nan])}, "NaN or infinity in ppo2_model/vf/b"),
        ({"pi/lstm/wh": np.ones((2, 8))}, "lstm after the network mlp"),
    ],
)
def test_a_network_that_is_not_a_stock_one_is_refused(changes, message):
    graph = cartpole_file()
    changed = graph.variables | {f"ppo2_model/{name}": value for name, value in changes.items()}
    graph.variables = {name: value for name, value in changed.items() if value is not None}
    with pytest.raises(UsageError, match=message):
        baselines.load(graph.save(), env="CartPole-v1")


def test_reading_needs_neither_tensorflow_nor_joblib():
    cartpole_file()
    program = (
        "import sys; from baselines._legacy.old_model import open_old_model;"
        "print(open_old_model('old').algorithm, {'tensorflow', 'joblib'} & set(sys.modules))"
    )
    assert run_python("-c", program).stdout == "ppo2 set()\n"

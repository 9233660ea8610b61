import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import baselines
from baselines import UsageError
from baselines._storage.state_file import StateFormat

FORMAT = StateFormat("model", 1)
STATE = {
    "a": [np.arange(6).reshape(2, 3).T, {"b/c": np.zeros(()), "b": {"c": np.array([True])}}],
    "empty": np.zeros((0, 2), np.float32),
    "plain": [2**100, float("inf"), None, "text", True],
}


def test_a_tree_reads_back_as_it_was_and_is_plain_safetensors():
    FORMAT.write("new folder/file", STATE)
    np.testing.assert_equal(FORMAT.read("new folder/file"), STATE)
    assert safetensors.numpy.load_file("new folder/file")["a/0"].tolist() == [[0, 3], [1, 4], [2, 5]]
    Path("ordinary").touch()
    assert os.stat("new folder/file").st_mode == os.stat("ordinary").st_mode


def test_equal_states_give_equal_bytes():
    state = {**STATE, 'é"\\\n\x01\x7f\N{GRINNING FACE}': np.ones(3)}
    for name in "abcdef":
        FORMAT.write(name, state)
    assert len({Path(name).read_bytes() for name in "abcdef"}) == 1
    np.testing.assert_equal(FORMAT.read("a"), state)


def test_a_failed_write_leaves_the_old_file_and_no_scraps():
    FORMAT.write("file", STATE)
    with pytest.raises(OSError, match="Could not write file"):
        FORMAT.write("file", {"bad": np.array(["text"])})
    np.testing.assert_equal(FORMAT.read("file"), STATE)
    assert os.listdir() == ["file"]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: pickle.dumps(Trap()), "is a pickle"),
        (lambda whole: whole[:-5], "is cut short"),
        (lambda whole: b"", "is cut short"),
        (lambda whole: whole[:-1] + bytes([whole[-1] ^ 1]), "checksum"),
        (lambda whole: (2**62).to_bytes(8, "little") + whole[8:], "damaged"),
        (lambda whole: safetensors.numpy.save({"x": np.ones(1)}), "tensors of another program"),
        (lambda whole: whole.replace(b'"format_version":"1"', b'"format_version":"9"'), "version 9.*Upgrade"),
        (lambda whole: whole, "lacks algorithm"),
    ],
)
def test_an_unusable_file_is_refused_by_name(damage, message):
    FORMAT.write("whole", STATE)
    Path("suspect").write_bytes(damage(Path("whole").read_bytes()))
    with pytest.raises(UsageError, match=f"suspect .*{message}|suspect {message}"):
        baselines.load("suspect")
    assert not Path("ran").exists()

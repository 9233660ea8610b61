import collections
import copyreg
import fractions
import os
import pickle
import zipfile

import numpy as np
import pytest

from baselines import UsageError
from baselines.common import pickle_load, relatively_safe_pickle_dump

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
RECORD = np.dtype([(("title", "a"), "u1"), ("b", ">f8", (2,)), ("c", [("d", "U2")])], align=True)
GRID = np.arange(24.0).reshape(2, 3, 4)
EMPTY_ROWS = np.empty((1000, 0))
NUMPY_VALUES = [
    *(np.ones(3, code) for code in ("?", "u1", ">i4", "f2", "c16", "S3", "U2", ">U2", "m8", "m8[5ms]", "M8[D]")),
    *(GRID, GRID.T, GRID.transpose(1, 0, 2), GRID[:, ::2], np.array(1.5), np.zeros((0, 3)), np.frombuffer(b"ab", "u1")),
    *(np.ones(2, RECORD), np.array([(1, "x")], [("a", "i4"), ("b", "O")]), np.array([{"a": 1}, None, [2]], object)),
    np.array(["a", "é"], np.dtypes.StringDType()),
    np.array(["a", None], np.dtypes.StringDType(na_object=None)),
    *(np.float32(1.5), np.int64(-3), np.True_, np.str_("é"), np.str_(""), np.datetime64("2020-01-02")),
    *(np.ones(1, RECORD)[0], np.array([(1, "x")], [("a", "i4"), ("b", "O")])[0]),
]
PLAIN_VALUES = [
    *(None, True, 2**80, 1.5, 1j, "é\n", b"", b"\xff\x00", bytearray(), bytearray(b"\xff")),
    *((1, [2]), {1: {2}}, frozenset("a"), collections.OrderedDict(a=1), collections.deque([1], 3)),
]


class Reduced:
    """Pickles as the given call, and state."""

    def __init__(self, *reduced):
        self.reduced = reduced

    def __reduce__(self):
        return self.reduced


class Settings:
    pass


@pytest.fixture
def load(tmp_path):
    def from_bytes(data):
        (tmp_path / "data.pkl").write_bytes(data)
        return pickle_load(tmp_path / "data.pkl")

    return from_bytes


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_admitted_values_read_as_pickle_reads_them(load, protocol):
    data = pickle.dumps([*NUMPY_VALUES, *PLAIN_VALUES, RECORD, RECORD], protocol)
    for ours, expected in zip(load(data), pickle.loads(data), strict=True):  # noqa: S301
        assert type(ours) is type(expected)
        assert repr(ours) == repr(expected)
        if isinstance(expected, np.ndarray):
            assert (ours.dtype, ours.strides, ours.flags.writeable) == (
                expected.dtype,
                expected.strides,
                expected.flags.writeable,
            )


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_ragged_episodes_and_shared_arrays(load, protocol):
    step = np.arange(3)
    episodes = load(pickle.dumps(np.array([[{"obs": step}], [step, np.float32(2)]], object), protocol))
    assert episodes[0][0]["obs"] is episodes[1][0]
    assert (episodes[1][0].tolist(), episodes[1][1]) == ([0, 1, 2], 2)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_module_names_of_numpy_1(load, protocol):
    data = pickle.dumps([GRID, np.float32(2)], protocol)
    if protocol >= 4:  # names carry their lengths, as does the frame, which is optional
        data = data[:2] + data[11:]
        for name in (b"numpy._core.multiarray", b"numpy._core.numeric"):
            data = data.replace(bytes([len(name)]) + name, bytes([len(name) - 1]) + name)
    assert b"numpy._core" in data
    grid, scalar = load(data.replace(b"numpy._core", b"numpy.core"))
    assert (grid.tolist(), scalar) == (GRID.tolist(), 2)


def test_an_array_from_python_2(load):
    data = (
        b"cnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I2\ntcnumpy\ndtype\n"
        b"(S'u1'\nI0\nI1\ntR(I3\nS'|'\nNNNI-1\nI-1\nI0\ntbI00\nS'\\xff\\x01'\ntb."
    )
    assert load(data).tolist() == [255, 1]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_call_is_refused_by_name_and_not_made(load, tmp_path, protocol):
    hidden = np.array([1, Reduced(os.mkdir, (str(tmp_path / "made"),))], object)
    with pytest.raises(UsageError, match=r"data\.pkl holds '\w+\.mkdir'"):
        load(pickle.dumps({"a": hidden}, protocol))
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    ("value", "name"), [(Settings(), "Settings"), (np.load, "numpy.load"), (np.ma.array([1]), "numpy.ma")]
)
def test_other_objects_are_refused_by_name(load, protocol, value, name):
    with pytest.raises(UsageError, match=rf"data\.pkl holds '[\w.]*{name}"):
        load(pickle.dumps(value, protocol))


def test_compressed_files_are_restricted_too(tmp_path):
    relatively_safe_pickle_dump(fractions.Fraction(1, 2), tmp_path / "a.zip", compression=True)
    with pytest.raises(UsageError, match=r"a\.zip holds 'fractions\.Fraction'"):
        pickle_load(tmp_path / "a.zip", compression=True)


def test_a_registered_extension_is_refused(load):
    copyreg.add_extension("fractions", "Fraction", 240)
    try:
        data = pickle.dumps(fractions.Fraction(1, 2), 2)
        pickle.loads(data)  # noqa: S301 (fills pickle's cache)
        with pytest.raises(UsageError, match="extension 240"):
            load(data)
    finally:
        copyreg.remove_extension("fractions", "Fraction", 240)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (Reduced(np.ndarray, ((1,), "O", bytes(8))), "a way that NumPy doesn't"),
        (Reduced(*GRID.__reduce__()[:2], (1, (3,), np.dtype("O"), False, [1])), "has 1 items"),
        (Reduced(GRID.__reduce_ex__(5)[0], (np.array([None]), np.dtype("u1"), (8,), "C")), "not bytes"),
        (Reduced(collections.OrderedDict, (), {"items": 1}), "attributes"),
        (Reduced(bytearray, (5,)), "malformed bytes"),
        *((Reduced(kind, (EMPTY_ROWS,)), "list or tuple") for kind in (set, frozenset, collections.deque)),
        *((Reduced(collections.OrderedDict, (pairs,)), "list or tuple") for pairs in (EMPTY_ROWS, [EMPTY_ROWS])),
        (Reduced(np.dtype, ("f8",), EMPTY_ROWS), "list or tuple"),
        (Reduced(GRID.__reduce_ex__(5)[0], (b"", np.dtype("u1"), EMPTY_ROWS, "C")), "list or tuple"),
    ],
)
def test_malformed_uses_of_admitted_names_are_refused(load, value, message):
    with pytest.raises(UsageError, match=message):
        load(pickle.dumps(value))


@pytest.mark.parametrize("call", [pickle.REDUCE, pickle.NEWOBJ, pickle.EMPTY_DICT + pickle.NEWOBJ_EX])
def test_an_array_is_not_spread_into_arguments(load, call):
    with pytest.raises(UsageError, match="list or tuple"):
        load(b"cbuiltins\ncomplex\n" + pickle.dumps(EMPTY_ROWS, 2)[:-1] + call + pickle.STOP)


def test_a_file_cannot_hide_that_a_dtype_holds_objects(load):
    assert load(pickle.dumps(Reduced(np.dtype, ("O8", False, True), (3, "|", None, None, None, -1, -1, 0)))).hasobject


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_every_truncation_is_named(load, protocol):
    data = pickle.dumps({"a": np.arange(2)}, protocol)
    for length in range(len(data)):
        with pytest.raises(UsageError, match=r"data\.pkl"):
            load(data[:length])


def test_a_damaged_archive_is_noticed(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data", pickle.dumps("right"))
    assert pickle_load(path, compression=True) == "right"
    path.write_bytes(path.read_bytes().replace(b"right", b"wrong"))
    with pytest.raises(UsageError, match=r"a\.zip.*damaged"):
        pickle_load(path, compression=True)

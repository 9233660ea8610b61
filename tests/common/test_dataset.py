import numpy as np
import pytest

from baselines import UsageError
from baselines.common.dataset import Dataset, iterbatches

ROWS = list(range(10))


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)


def test_each_pass_has_every_row_in_a_new_order():
    given = {"x": np.arange(10), "y": -np.arange(10)}
    data = Dataset(given)
    batches = [data.next_batch(4) for _ in range(6)]
    assert [len(batch["x"]) for batch in batches] == [4, 4, 2] * 2
    assert all((batch["x"] == -batch["y"]).all() for batch in batches)
    first, second = np.concatenate([batch["x"] for batch in batches]).reshape(2, 10).tolist()
    assert sorted(first) == sorted(second) == ROWS != first != second
    assert given["x"].tolist() == ROWS


@pytest.mark.parametrize("options", [{"deterministic": True}, {"shuffle": False}])
def test_unshuffled_passes_keep_their_order_and_start_again(options):
    data = Dataset({"x": ROWS}, **options)
    assert [data.next_batch(6)["x"].tolist() for _ in range(3)] == [ROWS[:6], ROWS[6:], ROWS[:6]]
    for _ in range(2):
        assert [batch["x"].tolist() for batch in data.iterate_once(4)] == [ROWS[:4], ROWS[4:8]]
    data.shuffle()
    assert (data.next_batch(10)["x"].tolist() == ROWS) == data.deterministic


def test_subset_takes_the_first_rows():
    data = Dataset({"x": ROWS})
    first = data.data_map["x"][:8].tolist()
    assert data.subset(8).next_batch(99)["x"].tolist() == first
    shuffled = data.subset(8, deterministic=False).next_batch(99)["x"].tolist()
    assert shuffled != first
    assert sorted(shuffled) == sorted(first)


@pytest.mark.parametrize(
    ("options", "sizes"),
    [
        ({"batch_size": 4}, [4, 4, 2]),
        ({"batch_size": 5}, [5, 5]),
        ({"batch_size": 4, "include_final_partial_batch": False}, [4, 4]),
        ({"batch_size": 11, "include_final_partial_batch": False}, []),
        ({"num_batches": 3}, [4, 3, 3]),
        ({"num_batches": 3, "include_final_partial_batch": False}, [3, 3, 3]),
        ({"num_batches": 12}, [1] * 10),
    ],
)
def test_iterbatches_sizes(options, sizes):
    batches = [rows.tolist() for (rows,) in iterbatches([ROWS], shuffle=False, **options)]
    assert [len(batch) for batch in batches] == sizes
    assert [row for batch in batches for row in batch] == ROWS[: sum(sizes)]


def test_iterbatches_shuffles_arrays_together():
    ((x, y),) = iterbatches([ROWS, -np.arange(10)], num_batches=1)
    assert sorted(x) == ROWS != x.tolist() == (-y).tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Dataset({"x": [1], "y": [1, 2]}), r"'y': \(2,\)"),
        (lambda: Dataset({}), "one or more arrays"),
        (lambda: Dataset({"x": 1}), "number of rows"),
        (lambda: Dataset({"x": ROWS}).next_batch(0), "batch_size"),
        (lambda: iterbatches([ROWS]), "either"),
        (lambda: iterbatches([ROWS], num_batches=1, batch_size=1), "not both"),
        (lambda: iterbatches([ROWS], num_batches=0), "num_batches must"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(UsageError, match=message):
        call()

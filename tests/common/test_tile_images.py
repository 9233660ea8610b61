import numpy as np
import pytest

from baselines import UsageError
from baselines.common.tile_images import tile_images


@pytest.mark.parametrize(
    "count, grid", [(1, [[1]]), (2, [[1], [2]]), (4, [[1, 2], [3, 4]]), (5, [[1, 2], [3, 4], [5, 0]])]
)
def test_pictures_fill_the_grid_row_by_row(count, grid):
    picture = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    tiled = tile_images([picture * number for number in range(1, count + 1)])
    np.testing.assert_array_equal(tiled, np.kron(np.array(grid, np.uint8)[..., None], picture), strict=True)


@pytest.mark.parametrize("pictures", [[], np.zeros((2, 2, 3)), [np.zeros((2, 2, 3)), np.zeros((3, 2, 3))]])
def test_anything_but_a_batch_of_pictures_is_refused(pictures):
    with pytest.raises(UsageError, match="pictures"):
        tile_images(pictures)

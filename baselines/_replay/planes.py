"""Images as lists of their channels, of which equal neighbours are held once.

Stacked frames, and an observation that is also the previous step's next one, are found by their content. So the
pool needs to know nothing of the wrappers, and gives back exactly what it got.
"""

import math
from collections.abc import Sequence

import numpy as np

from baselines._envs.spaces import channel_axis
from baselines._storage.state_file import State

_PLANES_PER_BLOCK = 256
_BLACK = 0


class PlanePool:
    """For byte images of `shape`, from `streams` envs. A plane is freed when every id of it has been released."""

    def __init__(self, shape: tuple[int, ...], streams: int) -> None:
        self._axis = channel_axis(shape)
        self.channels = shape[self._axis]
        self._shape, self._plane_shape = shape, shape[1:] if self._axis == 0 else shape[:2]
        self._per_block = _PLANES_PER_BLOCK
        self._blocks: list[np.ndarray] = []
        self._uses = np.zeros(0, np.int32)
        self._free: list[int] = []
        self._grow()
        self._uses[self._free.pop()] = 1  # the black plane, with which stacks start, is never freed
        self._black = self._plane(_BLACK).tobytes()
        self._recent: list[dict[bytes, int]] = [{} for _ in range(streams)]

    @property
    def nbytes(self) -> int:
        return sum(block.nbytes for block in self._blocks) + self._uses.nbytes

    def hold(self, stream: int, image: np.ndarray) -> list[int]:
        """The ids of the image's channels. Those that the stream's previous image had too take no more room."""
        earlier, own, ids = self._recent[stream], {self._black: _BLACK}, []
        for plane in np.moveaxis(image, self._axis, 0):
            content = plane.tobytes()
            known = own.get(content, earlier.get(content))
            if known is None:
                if not self._free:
                    self._grow()
                known = self._free.pop()
                self._plane(known).data.cast("B")[:] = content
            own[content] = known
            self._uses[known] += 1
            ids.append(known)
        self._recent[stream] = own
        return ids

    def release(self, ids: np.ndarray) -> None:
        """Never those of a stream's latest image."""
        np.subtract.at(self._uses, ids, 1)
        self._free += set(ids[self._uses[ids] == 0].tolist())

    def images(self, ids: np.ndarray) -> np.ndarray:
        """For ids [..., channels]."""
        images = np.empty((*ids.shape[:-1], *self._shape), np.uint8)
        by_channel = np.moveaxis(images.reshape(-1, *self._shape), self._axis + 1, 1)
        for planes, own_ids in zip(by_channel, ids.reshape(-1, self.channels).tolist(), strict=True):
            for channel, plane_id in enumerate(own_ids):
                planes[channel] = self._plane(plane_id)
        return images

    def get_state(self) -> State:
        return {"blocks": list(self._blocks), "uses": self._uses[: len(self._blocks) * self._per_block]}

    def set_state(self, state: State) -> None:
        self._blocks = [np.require(block, requirements="W") for block in state["blocks"]]
        self._per_block, self._uses = len(self._blocks[0]), state["uses"].copy()
        self._free = np.flatnonzero(self._uses == 0)[::-1].tolist()
        self._recent = [{} for _ in self._recent]

    def take_over(self, states: Sequence[State], sources: np.ndarray, ids: Sequence[np.ndarray]) -> None:
        """Become the union of saved pools. Row n of each array in `ids` is of pool `sources[n]`, and is renumbered."""
        firsts = np.cumsum([0, *(len(state["uses"]) for state in states)], dtype=np.int32)
        uses = np.zeros(firsts[-1], np.int32)
        uses[_BLACK] = 1
        for column in ids:
            column += firsts[sources, None]
            np.add.at(uses, column, 1)
        self.set_state({"blocks": [block for state in states for block in state["blocks"]], "uses": uses})

    def _plane(self, plane_id: int) -> np.ndarray:
        block, index = divmod(plane_id, self._per_block)
        return self._blocks[block][index]

    def _grow(self) -> None:
        first = len(self._blocks) * self._per_block
        self._blocks.append(np.zeros((self._per_block, *self._plane_shape), np.uint8))
        if len(self._uses) <= first:
            self._uses = np.concatenate([self._uses, np.zeros(max(first, self._per_block), np.int32)])
        self._free += reversed(range(first, first + self._per_block))


def new_bytes_per_step(shape: tuple[int, ...]) -> int:
    """What one new frame takes, going by whether the channels could be colours."""
    channels = shape[channel_axis(shape)]
    return math.prod(shape) // channels * (1 if channels % 3 else 3)

"""Looking up the variables of an old model file by their TensorFlow 1 names."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NoReturn, TypeAlias

import numpy as np

from baselines._errors import UsageError

Shape: TypeAlias = tuple[int, ...]


class Variables:
    """The arrays of one file. `path` is for messages."""

    def __init__(self, arrays: Mapping[str, np.ndarray], path: str) -> None:
        self.arrays, self.path = arrays, path

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            self.refuse(f"it lacks {name}")
        if not np.isfinite(self.arrays[name]).all():
            raise UsageError(f"{self.path} has NaN or infinity in {name}. Use a model from earlier in its training.")
        return self.arrays[name]

    def shape(self, name: str, rank: int) -> Shape:
        shape = self[name].shape
        if len(shape) != rank or 0 in shape:
            self.refuse(f"{name} has the shape {shape}")
        return shape

    def series(self, scopes: Iterable[str], leaf: str) -> list[str]:
        """The first of `scopes`, for as long as each has the variable `leaf`."""
        return list(itertools.takewhile(lambda scope: f"{scope}/{leaf}" in self, scopes))

    def check_all_known(self, scope: str, known: Iterable[str]) -> None:
        """Any other layer would be left out silently. An optimiser's slot is named after its variable."""
        names = set(known)
        for name in self.arrays:
            if name.startswith(f"{scope}/") and name not in names and name.rpartition("/")[0] not in names:
                self.refuse(f"it has the unknown variable {name}")

    def misfit(self, names: Sequence[str], shapes: Sequence[Shape]) -> str | None:
        """Words for the first variable of another shape."""
        for name, shape in zip(names, shapes, strict=True):
            found = self[name].shape
            if found != shape and not (is_channel_bias(name) and found == (1, *shape, 1, 1)):
                return f"{name} has the shape {found}, where {shape} is needed"
        return None

    def check_shapes(self, names: Sequence[str], shapes: Sequence[Shape]) -> None:
        if misfit := self.misfit(names, shapes):
            raise UsageError(f"{self.path} doesn't fit this env: {misfit}. Use the env that it was trained on.")

    def refuse(self, reason: str) -> NoReturn:
        raise UsageError(
            f"{self.path} doesn't hold one of OpenAI Baselines' stock networks: {reason}. Only those can be read. "
            "For another, build it in Keras and set its weights from joblib.load(path)."
        )


def is_channel_bias(name: str) -> bool:
    """These have the shape (1, n, 1, 1), or with one_dim_bias (n,)."""
    return name.endswith(("/c1/b", "/c2/b", "/c3/b"))


def numbered(scope: str) -> Iterable[str]:
    """TensorFlow's names for the layers of one kind: the first has no number."""
    return itertools.chain([scope], (f"{scope}_{index}" for index in itertools.count(1)))


def counted(start: str, first: int = 0) -> Iterable[str]:
    return (f"{start}{index}" for index in itertools.count(first))


def names_in(scopes: Iterable[str], *leaves: str) -> list[str]:
    return [f"{scope}/{leaf}" for scope in scopes for leaf in leaves]


def dense_names(layers: Sequence[str], leaves: tuple[str, str], norms: Sequence[str]) -> list[str]:
    """In the order of Keras: each layer, then its layer normalisation if it has one."""
    return [
        name
        for index, layer in enumerate(layers)
        for name in (*names_in([layer], *leaves), *names_in(norms[index : index + 1], "gamma", "beta"))
    ]


def dense_shapes(widths: Sequence[int], layer_norm: bool = False) -> list[Shape]:
    """For layers that lead from each of `widths` to the next."""
    vectors = 3 if layer_norm else 1
    return [shape for pair in itertools.pairwise(widths) for shape in (pair, *[pair[1:]] * vectors)]

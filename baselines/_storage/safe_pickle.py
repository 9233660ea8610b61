"""Reads pickles of arrays and plain containers, without running anything that they name."""

import collections
import math
import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, ClassVar, NoReturn

import numpy as np

from baselines._arguments import PathLike
from baselines._errors import UsageError
from baselines._limits import PICKLE_INSTRUCTIONS, TooLargeError

PICKLE_COPIES = 3
"""An array's bytes can be held as text, as bytes and in the array."""
_SPARE_BYTES, _SMALL_OBJECT_BYTES = 2**28, 256
_ALIGNED_STRUCT = 0x80
# NumPy's own helpers are private and have moved between releases, so ask it for them.
_numpy_scalar: Any = np.float64().__reduce__()[0]
_numpy_frombuffer: Any = np.zeros(1).__reduce_ex__(5)[0]


@dataclass
class _DtypeDraft:
    """A dtype whose details are still to come."""

    code: str
    align: bool = False
    copy: bool = True

    def finish(self, state: tuple[Any, ...]) -> np.dtype:
        # Only the constructor checks a layout; `dtype.__setstate__` would let a file pass bytes off as pointers.
        _, byte_order, subarray, names, fields, size, _, flags, *extra = _listed(state)
        _all_of([self.code, byte_order], str)
        _all_of([size, flags], int)
        if subarray is not None:
            return np.dtype((_all_of(subarray[:1], np.dtype)[0], _all_of(subarray[1], int)))
        if names is not None:
            formats, offsets, titles = (
                _all_of([(*_listed(fields[name])[:3], None)[i] for name in _all_of(names, str)], kind)
                for i, kind in enumerate((np.dtype, int, str | None))
            )
            layout: Any = {"names": names, "formats": formats, "offsets": offsets, "titles": titles, "itemsize": size}
            return np.dtype(layout, align=bool(flags & _ALIGNED_STRUCT))
        code = self.code
        if code in ("M8", "m8"):
            unit, count = extra[0][1][:2]
            code += f"[{_all_of([count], int)[0]}{_bytes(unit).decode()}]"
        dtype = np.dtype(code)
        return dtype if dtype.str[0] == byte_order else dtype.newbyteorder(byte_order)


def _listed(items: Any) -> Any:
    """For whatever gets iterated. An array of a few bytes can have billions of empty rows."""
    if not isinstance(items, list | tuple):
        raise ValueError(f"it has a {type(items).__name__} where a list or tuple belongs")
    return items


def _all_of(items: Any, kind: Any) -> Any:
    """For whatever NumPy gets. It would walk any other sequence, and a product with a list repeats that."""
    for item in _listed(items):
        if not isinstance(item, kind):
            raise ValueError(f"it has a {type(item).__name__} in the description of an array")
    return items


def _bytes(data: str | bytes = b"", encoding: str = "latin1") -> bytes:
    """Protocols up to 2 store bytes as Latin-1 text."""
    if encoding not in ("latin1", "latin-1") or not isinstance(data, str | bytes):
        raise ValueError("it holds malformed bytes")
    return data.encode("latin1") if isinstance(data, str) else data


def _scalar(dtype: np.dtype, data: Any) -> Any:
    return data[()] if dtype.hasobject else _numpy_scalar(dtype, data)


def _frombuffer(data: bytes | bytearray, dtype: np.dtype, shape: Any, *order: Any) -> np.ndarray:
    if not isinstance(data, bytes | bytearray):  # a view of an object array would lay its pointers open
        raise ValueError("an array's data is not bytes")
    return _numpy_frombuffer(data, _all_of([dtype], np.dtype)[0], _all_of(shape, int), *order)


def _string_dtype(coerce: bool, *missing: Any) -> np.dtype:
    return np.dtypes.StringDType(coerce=bool(coerce), **({"na_object": missing[0]} if missing else {}))


def _checking_arguments(opcode: bytes, place: int) -> Callable[[Any], None]:
    """An instruction that makes a call, whose arguments are at `place` in the stack."""

    def call(unpickler: Any) -> None:
        _listed(unpickler.stack[place])
        pickle._Unpickler.dispatch[opcode[0]](unpickler)
        made = unpickler.stack[-1]
        # Small objects are bounded by the count of instructions.
        unpickler.charge(max(sys.getsizeof(made) - _SMALL_OBJECT_BYTES, 0))

    return call


def _never_called(*args: Any) -> NoReturn:
    raise ValueError("it builds an object in a way that NumPy doesn't")


class _CountedDispatch(dict[int, Any]):
    """The unpickler looks up each instruction here. One byte can make an object of hundreds."""

    def __init__(self, dispatch: dict[int, Any], source: PathLike, disk_bytes: int) -> None:
        super().__init__(dispatch)
        self._source, self._left = source, PICKLE_INSTRUCTIONS.most + 2 * disk_bytes

    def __getitem__(self, opcode: int) -> Any:
        self._left -= 1
        if self._left < 0:
            PICKLE_INSTRUCTIONS.check(math.inf, f"{self._source} holds too many objects", "Store arrays instead.")
        return dict.__getitem__(self, opcode)


class SafeUnpickler(pickle._Unpickler):
    """`SafeUnpickler(file, source).load()` raises a `UsageError` that names `source` for all that it can't admit.

    It builds on the Python unpickler because the C one has no hook for an object's state. To read more, a
    subclass extends `admitted` and `set_state`.

    `sizes` are the pickle's bytes on disk and unpacked, which then bound the objects that it may make.
    """

    admitted: ClassVar[dict[str, Any]] = {
        "_codecs.encode": _bytes,
        "builtins.bytearray": lambda *args: bytearray(_bytes(*args)),
        "builtins.bytes": _bytes,
        "builtins.complex": complex,
        "builtins.frozenset": lambda items=(): frozenset(_listed(items)),
        "builtins.set": lambda items=(): set(_listed(items)),
        "collections.OrderedDict": lambda pairs=(): collections.OrderedDict(map(_listed, _listed(pairs))),
        "collections.deque": lambda items=(), maxlen=None: collections.deque(_listed(items), maxlen),
        "copy_reg._reconstructor": _never_called,  # comes before an object's class, which is the better name to refuse
        "numpy._core._internal._convert_to_stringdtype_kwargs": _string_dtype,
        "numpy._core.multiarray._reconstruct": lambda kind, shape, code: np.empty(0),
        "numpy._core.multiarray.scalar": _scalar,
        "numpy._core.numeric._frombuffer": _frombuffer,
        "numpy.dtype": _DtypeDraft,
        "numpy.ndarray": _never_called,  # only ever an argument of _reconstruct
    }
    stack: list[Any]
    memo: dict[int, Any]

    def __init__(self, file: IO[bytes], source: PathLike, sizes: tuple[int, int] | None = None) -> None:
        super().__init__(file, encoding="latin1")  # which Python 2's arrays need
        self._source, self._room = source, math.inf
        if sizes is not None:
            self._room = _SPARE_BYTES + PICKLE_COPIES * sizes[1]
            vars(self)["dispatch"] = _CountedDispatch(self.dispatch, source, sizes[0])

    def charge(self, size: int) -> None:
        """Count bytes that are made of the pickle's data, which it can name again and again."""
        self._room -= size
        if self._room < 0:
            raise TooLargeError(f"{self._source} makes far more data than it holds. Use another copy.")

    def load(self) -> Any:
        try:
            return super().load()
        except UsageError:
            raise
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise UsageError(
                f"{self._source} is cut short, damaged or not a pickle ({error!r}). Use another copy."
            ) from error

    def find_class(self, module: str, name: str) -> Any:
        current = "builtins" if module == "__builtin__" else module.replace("numpy.core.", "numpy._core.")
        if f"{current}.{name}" not in self.admitted:
            self._refuse(f"{module}.{name}")
        return self.admitted[f"{current}.{name}"]

    def get_extension(self, code: int) -> NoReturn:
        self._refuse(f"pickle extension {code}")  # these come from a cache, without find_class

    def set_state(self, target: Any, state: Any) -> Any:
        """Give `target` its pickled state. Returns it, or the object that takes its place."""
        if isinstance(target, _DtypeDraft):
            return target.finish(state)
        if type(target) is not np.ndarray or target.size:
            self._refuse(f"attributes for an object of type {type(target).__name__}")
        shape, dtype, _, data = _listed(state)[-4:]
        size = math.prod(_all_of(shape, int))
        if dtype.hasobject and len(data) != size:  # NumPy would read past the list's end
            raise ValueError(f"an array of shape {shape} has {len(data)} items")
        self.charge(max(size, 0) * dtype.itemsize)
        target.__setstate__(state)
        return target

    def _refuse(self, what: str) -> NoReturn:
        raise UsageError(
            f"{self._source} holds {what!r}, which was not loaded because that could run code. Only NumPy arrays, "
            "NumPy scalars and plain containers are read. Save the data as those, or use Python's pickle.load if "
            "you trust the file."
        )

    def _build(self) -> None:
        state, target = self.stack.pop(), self.stack.pop()
        built = self.set_state(target, state)
        self.stack.append(built)
        if built is not target:  # later references must find it too
            for key in reversed(self.memo):
                if self.memo[key] is target:
                    self.memo[key] = built
                    break

    def _load_bytearray(self: Any) -> None:
        """Python's own fills the declared length with zeros before it reads."""
        self.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch: ClassVar[dict[int, Any]] = {
        **pickle._Unpickler.dispatch,
        pickle.BUILD[0]: _build,
        pickle.BYTEARRAY8[0]: _load_bytearray,
        pickle.REDUCE[0]: _checking_arguments(pickle.REDUCE, -1),
        pickle.NEWOBJ[0]: _checking_arguments(pickle.NEWOBJ, -1),
        pickle.NEWOBJ_EX[0]: _checking_arguments(pickle.NEWOBJ_EX, -2),
    }

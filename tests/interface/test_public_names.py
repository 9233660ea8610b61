"""A program that was written for OpenAI Baselines keeps working."""

import importlib
from types import SimpleNamespace

import pytest

from tests.interface.tables import breaks, flags_of, read_table


def test_every_promised_name_signature_and_flag_is_kept():
    faults = []
    for section, lines in read_table().items():
        if section.startswith("script "):
            faults += [f"{section} lacks {flag}" for flag in set(lines) - set(flags_of(section))]
        elif not section.startswith("model "):  # the contract suite has the models
            module = importlib.import_module(section)
            faults += [f"{section}.{fault}" for line in lines for fault in breaks(module, line)]
            names = {line.partition("(")[0].partition(".")[0] for line in lines}
            faults += [f"{section}.{name} is not in __all__" for name in names - set(getattr(module, "__all__", names))]
    assert faults == []


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda a, b=1, c=0, *, d=2, e=3, **rest: 0, None),
        (lambda a=0, b=1, d=2, **rest: 0, None),
        (lambda b, a, *, d=2, **rest: 0, "the first arguments"),
        (lambda a, c=0, b=1, *, d=2, **rest: 0, "the first arguments"),
        (lambda a, b=2, *, d=2, **rest: 0, "the default of b"),
        (lambda a, b=1, *, d, **rest: 0, "the default of d"),
        (lambda a, b=1, **rest: 0, "d is gone"),
        (lambda a, b=1, *, d=2, e, **rest: 0, "e is new"),
        (lambda a, b=1, *, d=2: 0, "no longer takes kw"),
    ],
)
def test_the_check_tells_a_break_from_an_addition(function, fault):
    found = breaks(SimpleNamespace(f=function), "f(a, b=1, *, d=..., **kw)")
    assert fault in found[0] if fault else found == []

"""A config's values mean what they would as flags, whatever YAML makes of them."""

import math
from pathlib import Path

import pytest

from baselines import UsageError
from baselines._config import read_config, write_config
from baselines._formulas import Formula

BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 40))


def read(content):
    Path("c.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_config("c.yaml")


def test_values_follow_the_flags():
    values = read(
        "\ufefftotal-timesteps: !!float 1e5\r\nlr: lambda f: 3e-4 * f  # falls\r\nnsteps: 2048*4\r\n"
        "words: [no, 010, 1:30, 1-1, relu, None, ~, '3e-4']\r\nenv_kwargs: {g-x: 3e-4, 2: true}\r\n"
    )
    assert values.pop("lr")(0.5) == 1.5e-4
    assert values == {
        "num_timesteps": 100_000,
        "nsteps": 8192,
        "words": ["no", "010", "1:30", "1-1", "relu", None, None, "3e-4"],
        "env_kwargs": {"g-x": 3e-4, 2: True},
    }


def test_what_is_written_reads_back():
    texts = ["3e-4", "no", "None", "2*3", "", "a: b # c", "[1]", "lambda x", "é\n"]
    values = {
        "lr": Formula("lambda f: 1e-3 * f"),
        "tiny": 1e-20,
        "env_kwargs": {"a": texts, "1": (2, "b"), 1: math.inf},
    }
    write_config("c.yaml", values, "two\nlines: 2")
    assert repr(read_config("c.yaml")) == repr(values)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# nothing\n", "no settings"),
        ("- lr: 1\n", "a list"),
        ("num-env: 1\nnum_env: 2\n", "line 2: num_env is set twice"),
        ("env_kwargs:\n\tg: 1\n", "line 2.*Indent with spaces"),
        ("env_kwargs: {is_slippery: no}\n", "Write false, or quote it"),
        ("lr: !!python/name:os.getcwd\n", "holds no objects"),
        ("CartPole-v1:\n  n_envs: 8\n", "under CartPole-v1.*top level"),
        ("lr: 1".encode("utf-16"), "not UTF-8"),
        ("a: &a [*a]\n", "holds itself"),
        pytest.param(BOMB, "too many values", id="aliases"),
        pytest.param("#" * 300_000, "too long", id="long"),
    ],
)
def test_a_faulty_file_gets_its_cause(content, message):
    with pytest.raises(UsageError, match=f"c.yaml.*{message}"):
        read(content)

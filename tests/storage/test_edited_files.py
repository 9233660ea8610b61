"""No text in a stored file, however it is edited, causes an import or a write outside the run's folder.

By default a seeded sample of the edits is tried. `BASELINES_ALL_EDITS=1` tries all, which takes some minutes.
"""

import contextlib
import copy
import itertools
import json
import os
import random
import shlex
import shutil
from pathlib import Path

import pytest

from baselines.__main__ import main
from baselines._storage.checkpoints import CHECKPOINT_FORMAT
from baselines._storage.model_file import MODEL_FORMAT
from tests.forks import Command

TRAIN = shlex.split(
    "--alg=deepq --env=FrozenLake-v1 --num_hidden=4 --num_layers=1 --hiddens=[] --num_env=1 --buffer_size=99 "
    """--learning_starts=1000 --eval_episodes=1 '--env_kwargs={"map_name": "4x4"}' --seed=0"""
)
JOB = "sweep/job"
CHECKPOINT = f"{JOB}/checkpoints/step-000000000064"
RESUME = ["train", "--resume", f"--log_path={JOB}", "--num_timesteps=96"]
SWEEP = ["sweep", *TRAIN, "--log_path=sweep", "--jobs=1"]
READ_A_MODEL = [
    ["evaluate", JOB, "--episodes=1"],
    ["play", JOB, "--episodes=1"],
    ["record", JOB, "--episodes=1", f"--output={JOB}/expert.npz"],
    ["export", JOB, f"--output={JOB}/policy.onnx"],
    ["train", f"--load_path={JOB}", "--num_timesteps=0"],
    ["train", *TRAIN, f"--load_path={JOB}", "--num_timesteps=32", f"--log_path={JOB}/next"],
]
READ_METADATA = [
    RESUME,
    [*RESUME, "--env=FrozenLake-v1"],
    ["plot", "sweep", f"--output={JOB}/curve.png"],
    ["report", "sweep", f"--output={JOB}/report.md"],
    [*SWEEP, "--num_timesteps=64"],
]
# Each file's format, the commands that read it, and how many pairs of an edit and a command the sample has.
FILES = {
    f"{JOB}/model.safetensors": (MODEL_FORMAT, READ_A_MODEL, 3),
    f"{JOB}/metadata.json": (None, READ_METADATA, 3),
    f"{CHECKPOINT}/model.safetensors": (MODEL_FORMAT, [RESUME], 4),
    f"{CHECKPOINT}/run.safetensors": (CHECKPOINT_FORMAT, [RESUME], 4),
    f"{CHECKPOINT}/rank-0.safetensors": (CHECKPOINT_FORMAT, [RESUME], 4),
    "sweep/sweep.json": (None, [[*SWEEP, "--num_timesteps=64"]], 2),
}
# The places that a run would use for an import or a write, if it believed them. The sample always has these.
LIVE = ("algorithm", "env_id", "eval_env", "log_path", "checkpoint_path")


def run(command):
    if command[0] != "sweep":
        return main(command)
    with Command(*command) as sweep:  # from here its checker and its job would each import TensorFlow
        try:
            return sweep.finish()
        finally:
            sweep.out.unlink()
            sweep.err.unlink()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    with contextlib.chdir(folder):
        run([*SWEEP, "--num_timesteps=64"])
        (job,) = Path("sweep").glob("*/*")
        Path(JOB).symlink_to(job.relative_to("sweep"))
    return folder / "sweep"


def places(node, route=()):
    """The route to each text, and to each None, where there could be one."""
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            yield from places(child, (*route, key))
    elif node is None or isinstance(node, str):
        yield route


def edited(state, route, text):
    node = state = copy.deepcopy(state)
    for key in route[:-1]:
        node = node[key]
    old = node[route[-1]]
    node[route[-1]] = f"{old.partition('=')[0]}={text}" if str(old)[:2] == "--" != text[:2] else text
    return state


def outside():
    files = (path for path in Path().rglob("*") if path.parts[0] != "sweep")
    return {path: path.is_file() and path.read_bytes() for path in files}


def start_from(original):
    shutil.rmtree("sweep", ignore_errors=True)
    shutil.copytree(original, "sweep", symlinks=True)


@pytest.mark.filterwarnings("ignore")
def test_each_command_works_on_the_files_as_they_are_and_stays_in_their_folder(original, monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    for command in (*READ_A_MODEL, *READ_METADATA):
        start_from(original)
        run(command)
        assert not outside(), command


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FILES)
def test_an_edited_file_imports_nothing_and_writes_nowhere_else(name, original, monkeypatch):
    file_format, commands, count = FILES[name]
    Path("marker.py").write_text(f"open({str(Path('imported').absolute())!r}, 'w').close()")
    Path("victim").write_text("someone's work")
    monkeypatch.syspath_prepend(".")
    monkeypatch.setenv("PYTHONPATH", os.getcwd(), prepend=os.pathsep)
    monkeypatch.delenv("DISPLAY", raising=False)
    modules, paths = ["marker:FrozenLake-v1", "marker", "marker.Thing"], [str(Path("new").absolute()), "victim", "../x"]
    source = original.parent / name
    state = file_format.read(source) if file_format else json.loads(source.read_text())
    edits = [(route, text) for route in places(state) for text in (*modules, *paths)]
    flags = [f"--eval{dash}env={modules[0]}" for dash in "_-"] + [f"--save{dash}path={paths[1]}" for dash in "_-"]
    added = [(("command", -1), flag) for flag in flags] if "command" in state else []  # flags that the run never had
    if os.getenv("BASELINES_ALL_EDITS"):
        trials = list(itertools.product(edits + added, commands))
    else:
        live = [
            (route, paths[0] if "path" in route[-1] else modules[0]) for route in places(state) if route[-1] in LIVE
        ]
        sample = random.Random(name).sample(list(itertools.product(edits, commands)), count)
        trials = [*itertools.product(live, commands), *itertools.product(added, [RESUME]), *sample]

    before = outside()
    for (route, text), command in trials:
        start_from(original)
        changed = edited(state, route, text)
        file_format.write(name, changed) if file_format else Path(name).write_text(json.dumps(changed))
        with contextlib.suppress(SystemExit, Exception):  # a nonsensical file may fail in any way
            run(command)
        assert outside() == before and not Path("../x").exists(), (route, text, command)

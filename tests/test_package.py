import ast
import graphlib
import re
import shutil
import tomllib
from pathlib import Path

import grimp

from baselines._algorithms import OURS
from tests.support import ROOT, read_rows, run_python


def test_a_wheel_trains_from_another_folder():
    shutil.copytree(ROOT / "baselines", "source/baselines", ignore=shutil.ignore_patterns("__pycache__", "*.so"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    run_python("-m", "pip", "wheel", *offline, "./source", CFLAGS="-O0")
    run_python("-m", "pip", "install", *offline, "--target=site", *Path().glob("*.whl"))

    site = str(Path("site").absolute())
    assert run_python("-c", "import baselines; print(baselines.__file__)", PYTHONPATH=site).stdout.startswith(site)
    run_python(
        "site/bin/baselines", "train", "--env=CartPole-v1", "--num_timesteps=1024", "--log_path=run", PYTHONPATH=site
    )
    assert read_rows("run/progress.csv")[0]["misc/total_timesteps"] == "1024"


def test_the_plain_layer_works_with_tensorflow_blocked():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    Path("program.py").write_text(
        f"""
import importlib, sys
sys.modules.update(tensorflow=None, keras=None)
for name in {contracts[1]["source_modules"]}:
    importlib.import_module(name)
from baselines import logger
from baselines.common import plot_util
from baselines.common.cmd_util import make_vec_env
from baselines.common.schedules import LinearSchedule
from baselines.common.vec_env import VecFrameStack, VecNormalize

logger.configure("run", ["csv"])
venv = make_vec_env("PongNoFrameskip-v4", None, 2, 0, env_kwargs=dict(max_episode_steps=20))
with VecNormalize(VecFrameStack(venv, 4)) as env:
    env.reset()
    for step in range(60):
        obs, *_ = env.step([0, 0])
        logger.logkv("epsilon", LinearSchedule(59, 0.5).value(step))
        logger.dumpkvs()
(result,) = plot_util.load_results("run")
plot_util.plot_results([result])[0].savefig("curve.png")
print(obs.shape, set(result.monitor.l), result.progress.epsilon.iloc[-1])
"""
    )
    assert run_python("program.py").stdout == "(2, 84, 84, 4) {20} 0.5\n"


def test_no_modules_import_each_other_in_a_circle():
    """import-linter compares siblings, so it misses a circle through a package's `__init__`."""
    graph = grimp.build_graph("baselines", exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "baselines.ppo2.ppo2" in imports["baselines.ppo2"]
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError, with the circle


def imported_names(file):
    """The dotted names that a file imports from outside its own folder."""
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_algorithms_and_examples_import_only_public_names():
    """Ruff's rule for this skips imports from a file's own top-level package, and import-linter sees only modules."""
    folders = [ROOT / "examples", *(ROOT / "baselines" / alg for alg in OURS)]
    imports = [(file, name) for folder in folders for file in folder.rglob("*.py") for name in imported_names(file)]
    assert (ROOT / "baselines/td3/td3.py", "baselines.kit") in imports
    assert [(file, name) for file, name in imports if re.search(r"\._(?!_)", name)] == []


def test_the_extras_that_bring_mujoco_agree_on_its_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in ("mujoco", "robotics", "dm-control")]
    assert len({tuple(need for need in needs if need.startswith("mujoco")) for needs in extras}) == 1

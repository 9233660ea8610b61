import shutil
import tomllib
from pathlib import Path

from tests.support import ROOT, read_rows, run_python


def test_a_wheel_trains_from_another_folder():
    shutil.copytree(ROOT / "baselines", "source/baselines", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    offline = "--no-deps", "--no-index", "--no-build-isolation"
    run_python("-m", "pip", "wheel", *offline, "./source")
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


def test_the_extras_that_bring_mujoco_agree_on_its_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [project["optional-dependencies"][name] for name in ("mujoco", "robotics", "dm-control")]
    assert len({tuple(need for need in needs if need.startswith("mujoco")) for needs in extras}) == 1

import subprocess
import sys

import gymnasium
import pytest

from baselines._envs.ids import family_of, ids_in_family, make_registered, needs_own_process, resolve_id
from baselines._errors import UsageError


@pytest.mark.parametrize(
    ("given", "resolved", "family", "package"),
    [
        ("CartPole-v1", "CartPole-v1", "classic_control", "gymnasium"),
        ("CartPole-v0", "CartPole-v0", "classic_control", "gymnasium"),
        ("CartPole", "CartPole-v1", "classic_control", "gymnasium"),
        ("Pendulum-v0", "Pendulum-v1", "classic_control", "gymnasium"),
        ("FrozenLake-v0", "FrozenLake-v1", "toy_text", "gymnasium"),
        ("LunarLander-v2", "LunarLander-v3", "box2d", "gymnasium"),
        ("Humanoid-v2", "Humanoid-v4", "mujoco", "gymnasium"),
        ("FetchReach-v1", "FetchReach-v4", "robotics", "gymnasium_robotics"),
        ("ALE/Pong-v5", "ALE/Pong-v5", "atari", "ale_py"),
        ("Pong-v0", "Pong-v0", "atari", "ale_py"),
        ("PongNoFrameskip-v3", "PongNoFrameskip-v4", "atari", "ale_py"),
        ("PongDeterministic-v4", "PongNoFrameskip-v4", "atari", "ale_py"),
        ("Airstriker-Genesis", "Airstriker-Genesis-v0", "retro", "stable_retro"),
        ("SuperMarioBros-Nes-v0", "SuperMarioBros-Nes-v0", "retro", "stable_retro"),
    ],
)
def test_ids_find_their_closest_successor_and_family(given, resolved, family, package):
    pytest.importorskip(package)
    assert (resolve_id(given), family_of(given), needs_own_process(given)) == (resolved, family, family == "retro")


@pytest.mark.parametrize(
    ("env_id", "message"),
    [
        ("Cartpole-v1", r"Did you mean CartPole-v1\?"),
        ("CartPole-v9", "There is no env"),
        ("not an id!", "my_module:MyEnv-v0"),
        ("no_such_module:Env-v0", "'no_such_module' was not found"),
        ("../folder:Env-v0", "not a module name"),
    ],
)
def test_unknown_ids_are_explained(env_id, message):
    with pytest.raises(UsageError, match=message):
        resolve_id(env_id)


def test_ram_ids_point_to_their_replacement():
    pytest.importorskip("ale_py")
    with pytest.raises(UsageError, match=r"ALE/Pong-v5 with env_kwargs .*'ram'"):
        resolve_id("Pong-ramNoFrameskip-v4")


def test_a_missing_extra_gives_its_install_command():
    script = """
import sys
sys.modules.update(ale_py=None, stable_retro=None, gymnasium_robotics=None, Box2D=None)
from baselines._envs.ids import make_registered, UsageError
for env_id in ["ALE/Pong-v5", "Pong-v4", "Airstriker-Genesis", "FetchReach-v1", "LunarLander-v3"]:
    try:
        make_registered(env_id, {})
    except UsageError as error:
        print(str(error).partition('pip install ".[')[2].partition("]")[0])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert result.stdout.split() == ["atari", "atari", "retro", "robotics", "box2d"], result.stderr


def test_a_missing_atari_rom_is_explained(tmp_path, monkeypatch):
    pytest.importorskip("ale_py")
    monkeypatch.setenv("ALE_ROMS_DIR", str(tmp_path))
    with pytest.raises(UsageError, match=r"ROM of ALE/Pong-v5 .* ALE_ROMS_DIR"):
        make_registered("ALE/Pong-v5", {})


def test_a_named_module_is_imported_and_is_the_family(tmp_path, monkeypatch):
    (tmp_path / "ids_maze.py").write_text("import gymnasium\ngymnasium.register('IdsMaze-v0', 'ids_maze:Maze')")
    monkeypatch.syspath_prepend(tmp_path)
    assert (resolve_id("ids_maze:IdsMaze-v0"), family_of("ids_maze:IdsMaze-v0")) == ("IdsMaze-v0", "ids_maze")
    del gymnasium.registry["IdsMaze-v0"]


def test_an_import_that_fails_inside_the_named_module_is_not_hidden(tmp_path, monkeypatch):
    (tmp_path / "ids_broken.py").write_text("import its_missing_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(ModuleNotFoundError, match="its_missing_dependency"):
        resolve_id("ids_broken:Env-v0")


def test_a_family_lists_only_ids_that_can_run():
    assert "Hopper-v4" in ids_in_family("mujoco") and "Hopper-v2" not in ids_in_family("mujoco")
    pytest.importorskip("stable_retro")
    assert "Airstriker-Genesis-v0" in ids_in_family("retro") and len(ids_in_family("retro")) < 1000


def test_a_wrong_keyword_is_named():
    with pytest.raises(UsageError, match=r"can't be made with env_kwargs .*gravty"):
        make_registered("Pendulum-v1", {"gravty": 1})

"""Which runs count as seeds of one method."""

from pathlib import Path

import pytest

from tests.logs.runs import make_run
from tests.report.runs import column, notes, report, trained


def methods(*args):
    return column(report(*args)["run"], "method", by="run")


def test_only_settings_that_differ_on_one_env_are_named():
    trained("a-0", 1, flags={"lr": 0.1, "gamma": 0.9, "log_interval": 1})
    trained("b-1", 1, flags={"lr": 0.1, "gamma": 0.9, "log_interval": 5})
    trained("c-0", 1, flags={"lr": 0.2, "gamma": 0.9})
    trained("d-0", 1, alg="sac", flags={"lr": 0.3})
    assert methods() == {"a-0": "ppo2 lr=0.1", "b-1": "ppo2 lr=0.1", "c-0": "ppo2 lr=0.2", "d-0": "sac"}


def test_presets_and_flags_for_one_env_split_no_method():
    for env, lr, num_envs in (("A-v0", 0.01, 8), ("B-v0", 0.02, 1)):
        common = {"env": env, "preset": {"lr": lr, "nsteps": num_envs}}
        trained(f"{env}/plain-0", 1, flags={"gamma": lr}, num_envs=num_envs, **common)
        trained(f"{env}/fast-0", 1, flags={"gamma": lr, "lr": 0.9}, num_envs=num_envs, **common)
        trained(f"{env}/wide-0", 1, flags={"gamma": lr}, num_envs=4, **common)
    found = methods()
    for env in ("A-v0", "B-v0"):
        assert found[f"{env}/plain-0"] == "ppo2"
        assert found[f"{env}/fast-0"] == "ppo2 lr=0.9"
        assert found[f"{env}/wide-0"] == "ppo2 num_env=4"


def test_a_value_keeps_its_name_on_an_env_that_has_no_other_yet():
    trained("A/x-0", 1, "A-v0", flags={"lr": 0.1})
    trained("A/y-0", 1, "A-v0", flags={"lr": 0.2})
    trained("B/x-0", 1, "B-v0", flags={"lr": 0.1})
    assert methods()["B/x-0"] == "ppo2 lr=0.1"


def test_a_preset_spelled_out_or_given_from_python_is_the_same_method():
    trained("a-0", 1)
    trained("b-1", 1, flags={"lr": 0.5})
    trained("c-2", 1, flags=None)
    trained("d-0", 1, flags=None, preset={"lr": 0.1})
    assert methods() == {"a-0": "ppo2", "b-1": "ppo2", "c-2": "ppo2", "d-0": "ppo2 lr=0.1"}


def test_a_preset_that_is_turned_off_names_its_method_on_every_env():
    for env, lr in (("A-v0", 0.1), ("B-v0", 0.2)):
        trained(f"{env}/on-0", 1, env, preset={"lr": lr})
        trained(f"{env}/off-0", 1, env, command=["--preset=false"])
    assert set(methods().values()) == {"ppo2", "ppo2 preset=false"}


def test_a_runs_command_has_its_program_and_all_its_ranks():
    trained("a-0", 1, flags={"actors": 4}, ranks=2, options={"evaluator": True})
    trained("b-0", 1, alg="pretrain", command=["--data=demos.npz"])
    commands = column(report()["run"], "command", "run")
    assert commands["a-0"].startswith("mpiexec -n 7 python -m baselines.run ")
    assert commands["b-0"] == "baselines pretrain --data=demos.npz"


def test_different_settings_are_never_merged():
    trained("old-0", 1, preset={"lr": 0.1})
    trained("new-1", 1, preset={"lr": 0.2})
    trained("mpi-2", 1, preset={"lr": 0.2}, ranks=4)
    tables = report()
    assert column(tables["run"], "method", "run") == {
        "old-0": "ppo2 lr=0.1",
        "new-1": "ppo2 lr=0.2",
        "mpi-2": "ppo2 ranks=4",
    }
    assert column(tables["run"], "command", "run")["mpi-2"].startswith("mpiexec -n 4 python -m baselines.run --alg")


def test_normalisation_is_one_setting():
    trained("on-0", 1, flags=None, normalize={"ob": True, "clipob": 10.0, "gamma": 0.99})
    trained("off-0", 1, flags=None, normalize=None)
    assert methods()["off-0"] == "ppo2 normalize=false"


def test_paths_may_hold_the_env_and_the_seed():
    for env in ("Hopper-v5", "Ant-v5"):
        for seed in (0, 1):
            trained(f"{env}/a-{seed}", 1, env, flags={"load_path": f"pre/{env}/bc-{seed}/model"})
            trained(f"{env}/b-{seed}", 1, env)
    assert set(methods().values()) == {"ppo2", "ppo2 load_path=pre/<env>/bc-<seed>/model"}


def test_a_number_in_a_load_path_is_the_seed_only_where_that_joins_seeds():
    for seed in range(3):
        trained(f"same-{seed}", 1, flags={"load_path": "try-1/bc-0"})
        trained(f"own-{seed}", 1, flags={"load_path": f"try-1/bc-{seed}", "lr": 0.1})
        for start in range(3):
            trained(f"grid{start}-{seed}", 1, alg="a2c", flags={"load_path": f"bc-{start}"})
    trained("alone-2", 1, "B-v0", flags={"load_path": "try-1/bc-2", "lr": 0.1})
    tables = report()
    assert column([row for row in tables["score"] if row["env"] == "Pole-v1"], "seeds") == {
        "ppo2 load_path=try-1/bc-0": 3,
        "ppo2 load_path=try-1/bc-<seed> lr=0.1": 3,
        **{f"a2c load_path=bc-{start}": 3 for start in range(3)},
    }
    assert column(tables["run"], "method", "run")["alone-2"] == "ppo2 load_path=try-1/bc-<seed> lr=0.1"


@pytest.mark.parametrize(
    ("names", "is_doubtful"),
    [
        ("hidden_32 hidden_64", True),
        ("hidden-32 hidden-64", True),
        ("layers_1 layers_2", True),
        ("a-1 a-2", False),
        ("a_seed_32 a_seed_64", False),
    ],
)
def test_numbers_that_may_be_settings_are_not_pooled_silently(names, is_doubtful):
    for score, name in enumerate(names.split()):
        make_run(Path("runs", name), [score])
    assert ("Numbers in folder names are taken for seeds" in notes(report())) == is_doubtful
    if is_doubtful:
        assert column(report("--group_by=run")["score"], "seeds") == dict.fromkeys(names.split(), 1)


@pytest.mark.parametrize("layout", ["{env}/{alg}-{seed}", "{alg}-{env}-{seed}", "{alg}/{game}/seed{seed}"])
def test_without_metadata_the_folder_names_the_method(layout):
    for env in ("Hopper-v2", "PongNoFrameskip-v4"):
        for alg, seed in (("ppo2", 1), ("ppo2", 2), ("trpo_mpi", 1)):
            game = "pong" if "Pong" in env else "hopper"
            make_run(Path("runs", layout.format(env=env, alg=alg, seed=seed, game=game)), [seed], env)
    cells = [(row["method"], row["seeds"]) for row in report()["score"]]
    assert cells == [("ppo2", 2), ("trpo_mpi", 1)] * 2


def test_old_logs_stay_apart_from_new_runs_of_the_same_name():
    trained("ppo2-0", 1)
    make_run(Path("runs/ppo2-1"), [5])
    assert methods() == {"ppo2-0": "ppo2", "ppo2-1": "ppo2 (no metadata)"}


def test_a_repeated_seed_counts_once_unless_folders_tell_the_methods_apart():
    trained("before/ppo2-0", 1)
    trained("after/ppo2-0", 2)
    tables = report()
    assert column(tables["score"], "seeds") == {"ppo2": 1}
    assert notes(tables)["Repeated seeds count once"].startswith("before/ppo2-0.")
    assert column(report("--group_by=folder")["score"]) == {"after/ppo2": 2, "before/ppo2": 1}


def test_a_copy_of_old_logs_counts_once():
    for name, returns in (("a-1", [1, 2]), ("a-2", [1, 2]), ("a-3", [2, 1])):
        make_run(Path("runs", name), returns)
    assert column(report()["run"], "counted", "run") == {"a-1": True, "a-2": False, "a-3": True}

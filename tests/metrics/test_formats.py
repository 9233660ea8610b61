"""`log_format`, and what TensorBoard's own readers find."""

import shutil
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from baselines import UsageError, logger, run
from baselines._storage.checkpoints import CHECKPOINT_FORMAT
from tests import toy
from tests.metrics.envs import ENV, Reporting


def board(folder="run/tb"):
    return EventAccumulator(folder).Reload()


def steps_of(key, folder="run/tb"):
    return [event.step for event in board(folder).Scalars(key)]


def logs_in(folder):
    written = {path.name for path in Path(folder).iterdir() if path.is_dir() or path.stat().st_size}
    return written & {"log.txt", "progress.csv", "progress.json", "tb"}


def test_log_format_replaces_the_default_and_messages_still_show(monkeypatch, capsys):
    monkeypatch.setenv("OPENAI_LOG_FORMAT", "stdout,csv")
    toy.train("run", Reporting(), 8, log_format="json, log", info_keywords="cots")
    said = capsys.readouterr().out
    assert logs_in("run") == {"progress.json", "log.txt"} and "run/steps" not in said and "Did you mean cost" in said


def test_in_a_configured_folder_it_holds_for_the_run_alone():
    logger.configure("run", ["csv"])
    toy.train(None, Reporting(), 8, log_format=["json"])
    logger.logkv("after", 1)
    logger.dumpkvs()
    assert list(logger.read_csv("run/progress.csv")) == ["after"] and len(logger.read_json("run/progress.json")) == 2


def test_the_command_takes_both_flags_and_its_short_resume_keeps_them():
    flags = [f"--alg={toy.ALG}", f"--env={ENV}", "--log_path=run"]
    run.main([*flags, "--nsteps=4", "--num_timesteps=8", "--log_format=csv,tensorboard", "--info_keywords=cost,bump"])
    run.main([*flags, "--resume", "--num_timesteps=16"])
    assert logs_in("run") == {"progress.csv", "tb"} and steps_of("info/bump") == [4, 8, 16]


def test_an_unknown_format_or_a_missing_extra_is_refused_before_any_file(monkeypatch):
    with pytest.raises(UsageError, match="Did you mean tensorboard"):
        toy.train("run", Reporting(), 8, log_format="csv,tensorbaord")
    for name in ("wandb", "mlflow"):
        monkeypatch.setitem(sys.modules, name, None)
        with pytest.raises(UsageError, match=rf'pip install ".\[{name}\]"'):
            toy.train("run", Reporting(), 8, log_format=name)
    assert not Path("run").exists()


def test_tensorboard_gets_the_settings_and_each_env_step_once_across_a_resume():
    def dump_own(status):
        logger.logkv("own", 1)
        logger.dumpkvs()

    options = {"log_format": "tensorboard", "log_interval": 2, "callbacks": dump_own, "checkpoint_interval": 12}
    options |= {"lr": 0.25, "resume": True, "env_kwargs": {"scale": 2, "api_key": "hunter2"}}
    toy.train("run", ENV, 20, **options)
    shutil.rmtree("run/checkpoints/step-000000000020")
    toy.train("run", ENV, 24, **options)

    assert steps_of("run/return") == [4, 8, 16, 24] and steps_of("own") == [4, 8, 12, 16, 20, 24]
    assert list(logger.read_tb("run").index + 1) == steps_of("own")
    (content,) = board().PluginTagToContent("hparams").values()
    hparams = metadata.parse_session_start_info_plugin_data(content).hparams
    assert [hparams[name].number_value for name in ("lr", "env_kwargs.scale")] == [0.25, 2]
    assert [hparams[name].string_value for name in ("alg", "env_kwargs.api_key")] == ["toy", "..."]
    assert b"    total_timesteps: 24\n" in board().Tensors("settings")[-1].tensor_proto.string_val[0]
    assert not any(b"hunter2" in file.read_bytes() for file in Path("run/tb").iterdir())


def test_runs_that_share_a_logger_follow_each_other_on_the_axis():
    logger.configure("run", ["tensorboard"])
    for total, resume in ((8, False), (8, False), (12, True)):
        toy.train(None, Reporting(), total, log_interval=1, resume=resume)
    assert steps_of("run/steps") == [4, 8, 12, 16, 20]


def test_events_that_count_dumps_are_moved_to_env_steps_at_a_resume():
    toy.train("run", Reporting(), 8)
    (file,) = Path("run/checkpoints").glob("*/run.safetensors")
    state = CHECKPOINT_FORMAT.read(file)
    CHECKPOINT_FORMAT.write(file, state | {"logs": {"lines": state["logs"]["lines"], "tensorboard_step": 3}})
    writer = logger.TensorBoardOutputFormat("run/tb")
    for steps in (4, 8, 12):
        writer.writekvs({"misc/total_timesteps": steps, "eprewmean": -1})
    writer.close()
    toy.train("run", Reporting(), 16, log_interval=1, resume=True, log_format="tensorboard")
    assert [(x.step, x.value) for x in board().Scalars("eprewmean")] == [(4, -1), (8, -1), (12, 4), (16, 4)]
    assert len(logger.read_tb("run/.previous/after-step-8/tb")) == 3

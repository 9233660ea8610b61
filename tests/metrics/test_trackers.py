"""The real libraries: Weights & Biases offline, and MLflow on a local store. No host but loopback is reached."""

import contextlib
import http.server
import json
import os
import random
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import yaml

import baselines
from baselines import UsageError, logger
from baselines.__main__ import main
from baselines._logs import trackers
from baselines._logs.formats import storable_formats
from baselines._logs.redaction import HIDDEN, redacted
from tests import toy
from tests.metrics.envs import ENV, Reporting
from tests.support import flat_weights

OFFLINE = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "DO_NOT_TRACK": "1",
}
SECRETS = {"password": "hunter2", "server": "tcp://me:hunter3@localhost/sim", "who": "hunter4-again"}


@pytest.fixture(scope="module", autouse=True)
def libraries(tmp_path_factory):
    """Both are imported only once they are offline."""
    home = tmp_path_factory.mktemp("trackers")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(("WANDB_", "MLFLOW_"))}
    variables |= {f"WANDB_{name}_DIR": str(home / name) for name in ("DATA", "CACHE", "CONFIG")}
    variables |= {"WANDB_PROJECT": "mine", "MLFLOW_TRACKING_URI": f"sqlite:///{home}/mlflow.db", **OFFLINE}
    with mock.patch.dict(os.environ, variables | {"SIM_TOKEN": SECRETS["who"]}, clear=True), contextlib.chdir(home):
        found = SimpleNamespace(wandb=pytest.importorskip("wandb"), mlflow=pytest.importorskip("mlflow"), home=home)
        found.mlflow.MlflowClient().search_experiments()  # makes the store, with its artifacts in this folder
        yield found
        found.wandb.teardown()


@pytest.fixture
def mlflow(libraries, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", tmp_path.name)
    monkeypatch.delenv("MLFLOW_EXPERIMENT_ID", raising=False)
    return libraries.mlflow


def mlflow_runs(mlflow):
    return mlflow.search_runs(output_format="list", order_by=["start_time"])


def history(mlflow, run, key):
    return sorted((x.step, x.value) for x in mlflow.MlflowClient().get_metric_history(run.info.run_id, key))


def wandb_runs(folder):
    """What each offline file holds. It is a LevelDB log: blocks of 32 KB, with 7 bytes before each piece."""
    from wandb.proto.wandb_internal_pb2 import Record

    def values(items):
        return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}

    for file in sorted(Path(folder).glob("wandb/offline-run-*/*.wandb*")):
        data, place, pieces, records = file.read_bytes(), 7, b"", []
        while place + 7 <= len(data):
            size, kind = int.from_bytes(data[place + 4 : place + 6], "little"), data[place + 6]
            pieces, place = pieces + data[place + 7 : place + 7 + size], place + 7 + size
            place += -place % 32768 if -place % 32768 < 7 else 0
            if kind in (1, 4):  # a whole record, or the last piece of one
                records, pieces = [*records, Record.FromString(pieces)], b""
        of = lambda kind: [getattr(x, kind) for x in records if x.HasField(kind)]  # noqa: B023, E731
        yield SimpleNamespace(
            run=of("run")[0],
            config=values(item for change in of("config") for item in change.update),
            rows=[values(row.item) for row in of("history")],
            axes={metric.name: metric.step_metric for metric in of("metric")},
            files={x.path: x.local_path for artifact in of("artifact") for x in artifact.manifest.contents},
            exits=[ending.exit_code for ending in of("exit")],
        )


def crash_at(steps):
    return lambda status: 1 / (steps - status.steps) and None


def test_a_run_and_its_resume_are_one_run_with_settings_metrics_and_model_but_no_secret(mlflow, libraries, capsys):
    def odd_names(status):
        logger.logkvs({"% odd//../name": 1, "text": "a"})

    options = {"log_format": "csv,wandb,mlflow", "log_interval": 1, "checkpoint_interval": 8, "resume": True}
    options |= {"wrappers": ["tests.metrics.envs:Remote(token='hunter5')"]}
    options |= {"lr": 0.25, "info_keywords": "score", "env_kwargs": {"scale": 2, **SECRETS}}
    with pytest.raises(ZeroDivisionError):  # one row after the checkpoint
        toy.train("run", ENV, 20, callbacks=[odd_names, crash_at(12)], **options)
    assert [run.info.status for run in mlflow_runs(mlflow)] == ["FAILED"]
    for _ in range(2):  # the second finds nothing to do
        model = toy.train("run", ENV, 24, callbacks=odd_names, **options)
    assert "Warning" not in capsys.readouterr().out
    scores = [(4 * number, number + 1) for number in range(1, 7)]

    (run,) = mlflow_runs(mlflow)
    assert (run.info.run_name, run.info.status) == ("run", "FINISHED") and history(mlflow, run, "info/score") == scores
    assert {"alg": "toy", "lr": "0.25", "env_kwargs.scale": "2"}.items() <= run.data.params.items()
    assert (run.data.params["total_timesteps"], run.data.tags["total_timesteps"]) == ("20", "24")
    assert run.data.metrics["_ odd/_/_/name"] == 1
    stored = Path(mlflow.artifacts.download_artifacts(run_id=run.info.run_id, dst_path="stored"))
    assert yaml.safe_load((stored / "config.yaml").read_text())["lr"] == 0.25
    loaded = baselines.load(stored / "model.safetensors")
    assert np.array_equal(flat_weights(loaded), flat_weights(model))
    with pytest.raises(UsageError, match="password"):
        loaded.make_env()

    first, second = wandb_runs("run")
    assert first.run.run_id == second.run.run_id and (first.run.project, first.run.display_name) == ("mine", "run")
    assert [(row["_step"], row["info/score"]) for row in first.rows + second.rows] == scores
    assert (second.config["lr"], second.axes["info/score"], first.exits + second.exits) == (0.25, "run/steps", [1, 0])
    assert second.files.keys() == {"config.yaml", "model.safetensors"} and not first.files
    assert Path(second.files["model.safetensors"]).read_bytes() == (stored / "model.safetensors").read_bytes()

    sent = [file for folder in (libraries.home, Path("run/wandb"), stored) for file in folder.rglob("*")]
    assert [file for file in sent if file.is_file() and b"hunter" in file.read_bytes()] == []


def test_the_wrappers_around_an_env_object_keep_their_secrets_too(mlflow):
    toy.train("run", Reporting(), 4, log_format="mlflow", wrappers=["tests.metrics.envs:Remote(token='hunter5')"])
    stored = Path(mlflow.artifacts.download_artifacts(run_id=mlflow_runs(mlflow)[0].info.run_id, dst_path="stored"))
    assert b"hunter" in Path("run/model.safetensors").read_bytes() and baselines.load(stored / "model.safetensors")
    assert [b"hunter" in file.read_bytes() for file in stored.iterdir()] == [False, False]


def test_seeds_in_a_loop_get_a_run_each_and_learn_what_they_would_alone(mlflow):
    class Global(Reporting):
        def observe(self):
            return np.float32([np.random.normal() + random.random()])

    alone = toy.train("alone", Global(), 8, 1)
    after = random.getstate()
    logger.configure("all", ["wandb", "mlflow"])
    models = [toy.train(f"seed-{seed}", Global(), 8, seed) for seed in (0, 1)]
    assert np.array_equal(flat_weights(models[1]), flat_weights(alone)) and random.getstate() == after
    assert [(x.info.run_name, x.data.params["seed"]) for x in mlflow_runs(mlflow)] == [("seed-0", "0"), ("seed-1", "1")]
    (first,), (second,) = wandb_runs("seed-0"), wandb_runs("seed-1")
    assert first.run.run_id != second.run.run_id and [len(first.rows), second.config["seed"]] == [2, 1]


def test_a_run_that_the_user_has_opened_is_used_and_left_open(mlflow, libraries):
    with mlflow.start_run(run_name="own"), libraries.wandb.init(dir=Path.cwd(), settings={"console": "off"}) as own:
        own.log({"before": 1}, step=100)
        toy.train("run", Reporting(), 8, log_format="wandb,mlflow")
        own.log({"after": 1})
        assert [run.info.status for run in mlflow_runs(mlflow)] == ["RUNNING"]
    assert history(mlflow, mlflow_runs(mlflow)[0], "run/return") == [(4, 4), (8, 4)]
    (run,) = wandb_runs(".")
    assert [row["run/steps"] for row in run.rows if "run/return" in row] == [4, 8] and run.rows[-1]["after"] == 1


def test_the_plain_logger_counts_its_dumps(mlflow):
    with logger.scoped_configure("plain", ["wandb", "mlflow"]):
        for loss in (0.5, 0.25):
            logger.logkv("loss", loss)
            logger.dumpkvs()
    assert history(mlflow, *mlflow_runs(mlflow), "loss") == [(1, 0.5), (2, 0.25)]
    assert [(row["_step"], row["loss"]) for row in next(wandb_runs("plain")).rows] == [(1, 0.5), (2, 0.25)]


@pytest.mark.parametrize("call", ["runs/create", "runs/log-batch", "runs/update", "hang"])
def test_a_server_that_fails_or_hangs_costs_one_warning(call, libraries, monkeypatch, capsys):
    release = threading.Event()
    info = {"run_id": os.urandom(16).hex(), "experiment_id": "0", "artifact_uri": Path("artifacts").absolute().as_uri()}

    class Server(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if call == "hang":
                release.wait()
            self.send_response(500 if call in (self.path.partition("mlflow/")[2], "hang") else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"run": {"info": info | {"lifecycle_stage": "active"}}}).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(trackers, "PATIENCE", 0.05 if call == "hang" else 600)
        toy.train("run", Reporting(), 12, log_interval=1, log_format="csv,mlflow")
        release.set()
        for thread in threading.enumerate():
            if thread.name == "baselines-mlflow":
                thread.join()
        server.shutdown()
    said = capsys.readouterr().out
    assert said.count("Warning") == 1 and ("no answer" in said) == (call == "hang") and "hunter2" not in said
    assert len(logger.read_csv("run/progress.csv")) == 3 and Path("run/model.safetensors").exists()
    assert Path("artifacts/model.safetensors").exists() == (call in ("runs/log-batch", "runs/update"))


def test_wandb_that_cannot_start_costs_one_warning(libraries, monkeypatch, capsys):
    libraries.wandb.teardown()  # it reads the environment once
    monkeypatch.setenv("WANDB_RUN_ID", "no/such:id")
    toy.train("run", Reporting(), 8, log_format="wandb")
    libraries.wandb.teardown()
    assert capsys.readouterr().out.count("Warning: wandb failed") == 1 and Path("run/model.safetensors").exists()


def test_a_checkpoint_cannot_name_a_run_of_the_tracker(mlflow):
    from baselines._storage.checkpoints import CHECKPOINT_FORMAT

    toy.train("mine", Reporting(), 4, log_format="mlflow")
    shutil.copytree("mine", "theirs")
    (file,), (mine,) = Path("theirs/checkpoints").glob("*/run.safetensors"), mlflow_runs(mlflow)
    state = CHECKPOINT_FORMAT.read(file)
    state["logs"]["tracker_seed"] = mine.data.tags["baselines.run"]
    CHECKPOINT_FORMAT.write(file, state)
    toy.train("theirs", Reporting(), 8, log_format="mlflow", resume=True)
    assert [history(mlflow, run, "run/steps") for run in mlflow_runs(mlflow)] == [[(4, 4)], [(8, 8)]]


def test_a_stored_format_names_a_tracker_only_if_the_environment_says_where(monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert storable_formats(["csv", "mlflow", "wandb"]) == ["csv", "wandb"]


def test_a_short_resume_goes_on_in_the_tracker_only_if_the_environment_says_where(mlflow, monkeypatch, capsys):
    flags = ["train", f"--alg={toy.ALG}", f"--env={ENV}", "--log_path=run", "--nsteps=4"]
    main([*flags, "--num_timesteps=4", "--log_format=csv,mlflow"])
    main([*flags, "--num_timesteps=8", "--resume"])
    with monkeypatch.context() as unset:
        unset.delenv("MLFLOW_TRACKING_URI")
        main([*flags, "--num_timesteps=12", "--resume"])
    assert history(mlflow, *mlflow_runs(mlflow), "run/steps") == [(4, 4), (8, 8)]
    assert capsys.readouterr().out.count("Repeat --log_format to go on in mlflow") == 1
    assert not Path("mlflow.db").exists() and not Path("run/log.txt").exists()


def test_credentials_are_hidden_and_settings_are_not():
    hidden = {"apiKey": "a", "db_password": 1234, "auth": ["me", "b"], "hf_token": "c", "key": "d"}
    hidden |= {"url": "https://host/?sig=e", "a": "me:f@host", "b": "Server=g;Pwd=h", "c": "ghp_" + "a1" * 18}
    hidden |= {"d": "module:Wrapper(token='i')", "e": f"with {SECRETS['who']}"}
    assert redacted({"env_kwargs": [hidden]}) == {"env_kwargs": [dict.fromkeys(hidden, HIDDEN)]}
    kept = {
        "env": "my.module:SuperMarioBros2Level1-v0",
        "lr": "lambda f: 3e-4 * f",
        "critic_keys": ["state"],
        "obs_key": "x",
    }
    kept |= {"passengers": 3, "max_tokens": 5, "xml_file": "/data/ant-20260101120000.xml", "use_auth": False}
    assert redacted(kept) == kept

"""What runs in a worker process: one `DummyVecEnv`, which answers the parent's requests until it hangs up."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import Any

from gymnasium import Space

from baselines._errors import UsageError, is_disk_full
from baselines._stop_signals import STOP_SIGNALS
from baselines.common.vec_env._attributes import MissingAttributeError
from baselines.common.vec_env._shared_batch import SharedBatch
from baselines.common.vec_env._shipping import UnpicklableError, pack_reply, unpack, with_registry
from baselines.common.vec_env.dummy_vec_env import DummyVecEnv

SECONDS_FOR_BUSY_WORKER = 2.0
_SECONDS_BETWEEN_CHECKS = 0.25
_PLAIN_ERRORS = (MissingAttributeError, UnpicklableError, UsageError)


class Service:
    """Each public method is a request that the parent can make."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._batch: SharedBatch | None = None
        self.venv: Any = None

    def build(self, env_fns: list[Any], registry: dict[str, bytes], argv: list[str]) -> tuple[Space, Space]:
        sys.argv = argv
        self.venv = DummyVecEnv(with_registry(env_fns, registry))
        return self.venv.observation_space, self.venv.action_space

    def share(self, space: Space, num_envs: int, rows: slice) -> None:
        descriptor = recv_handle(self._connection)
        self._batch = SharedBatch(descriptor, space, num_envs, rows)
        os.close(descriptor)

    def step(self, actions: Any) -> tuple[Any, ...]:
        obs, rewards, dones, infos = self.venv.step(actions)
        is_shared = self._batch is not None and self._batch.write(obs)
        dones = dones.tolist()  # short lists pickle faster than arrays
        reset_infos = self.venv.reset_infos if True in dones else None
        return None if is_shared else obs, rewards.tolist(), dones, infos, reset_infos

    def call(self, method: str, arguments: tuple[Any, ...]) -> tuple[Any, list[dict[str, Any]]]:
        return getattr(self.venv, method)(*arguments), self.venv.reset_infos


def serve_descriptor(descriptor: int, parent_pid: int) -> None:
    os.set_inheritable(descriptor, False)
    serve(Connection(descriptor), parent_pid)


def serve(connection: Connection, parent_pid: int) -> None:
    os.environ["MPI4PY_RC_INITIALIZE"] = "false"  # an env's module may import mpi4py
    _leave_signals_to_parent()
    threading.Thread(target=_end_with_parent, args=(parent_pid,), daemon=True).start()
    service = Service(connection)
    try:
        while True:
            connection.send_bytes(_answer(service, connection.recv_bytes()))
    except (EOFError, OSError):
        pass
    finally:
        if service.venv is not None:
            service.venv.close()


def _answer(service: Service, request: bytes) -> bytes:
    """(result, None), or (None, (the class of an error that needs no traceback or None, its arguments, traceback))."""
    try:
        name, arguments = unpack(request)
        return pack_reply((getattr(service, name)(*arguments), None))
    except Exception as error:
        kind: Any = next((kind for kind in _PLAIN_ERRORS if isinstance(error, kind)), None)
        kind, words = (OSError, error.args) if is_disk_full(error) else (kind, (str(error),))
        return pack_reply((None, (kind, words, traceback.format_exc())))


def _leave_signals_to_parent() -> None:
    """Ctrl-C and schedulers signal the whole group, but the parent may want to finish its update first."""
    for number in STOP_SIGNALS:
        # Not SIG_IGN, which a simulator that an env starts would inherit.
        signal.signal(number, lambda *_: None)
    if os.name == "posix":
        for number in STOP_SIGNALS:
            signal.siginterrupt(number, False)
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def _end_with_parent(parent_pid: int) -> None:
    """An idle worker sees the connection end, and closes its envs. This is for one that is stuck in an env."""
    parent = multiprocessing.parent_process()
    while os.getppid() == parent_pid if parent is None else parent.is_alive():
        time.sleep(_SECONDS_BETWEEN_CHECKS)
    time.sleep(SECONDS_FOR_BUSY_WORKER)
    os._exit(1)

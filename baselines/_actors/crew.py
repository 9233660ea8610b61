"""Dividing a job's ranks by their roles, and a learner's hold on those that work for it."""

import contextlib
import contextvars
import functools
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from baselines._actors.envs import ActorEnvs
from baselines._actors.evaluation import Evaluator, RankEvaluation
from baselines._actors.links import Office, RankLink, ThreadLink, ask_each
from baselines._actors.roles import Roles
from baselines._actors.serving import serve
from baselines._actors.worker import Worker
from baselines._errors import NonFiniteError, UsageError
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import abort_at_exit, narrowed_to, survey_host
from baselines._mpi.mail import Mail
from baselines._recipe import EnvRecipe
from baselines._training import env_making
from baselines.common.vec_env._shipping import pack_registry, pack_reply

_SECONDS_AFTER_FAILURE, _SECONDS_FOR_IMPORTS = 5, 90
_current: contextvars.ContextVar["Crew | None"] = contextvars.ContextVar("crew", default=None)


def current_crew() -> "Crew | None":
    return _current.get()


@contextlib.contextmanager
def taken_crew() -> Iterator["Crew | None"]:
    """The current one, which a `learn` that a callback calls meanwhile doesn't get."""
    crew, token = _current.get(), _current.set(None)
    try:
        yield crew
    finally:
        _current.reset(token)


def in_roles(
    roles: Roles, comm: Any, lead: Callable[[], Any], algorithm: Any = None, given: Mapping[str, Any] | None = None
) -> Any:
    """Call `lead` on the learners, while the other ranks work for them. All ranks call it, and rank 0's roles count.

    With `given`, which are the keywords of this rank's call, those others get the result too.
    """
    job = Communicator(comm, sleeps=True)
    roles = job.broadcast(roles)
    learners = roles.learners_among(job.size)
    if learners == job.size:
        return lead()
    is_learner, actor = job.rank < learners, job.rank - learners
    survey_host(job.comm, needs_memory=is_learner)
    peers, channel = job.comm.Split(0 if is_learner else 1 + (actor == roles.actors), job.rank), job.comm.Dup()
    mail = Mail(channel)
    with narrowed_to(peers):
        if is_learner:
            result = Crew(roles, job.size, peers, mail).lead(lead, shares_result=given is not None)
        elif actor < roles.actors:
            worker, name = functools.partial(Worker, algorithm, given or {}), f"Actor {actor} (rank {job.rank})"
            has_model = given is not None or not roles.central_inference
            result = serve(mail, actor // (roles.actors // learners), name, worker, has_model)
        else:
            evaluator = functools.partial(Evaluator, given or {})
            result = serve(mail, 0, f"The evaluator (rank {job.rank})", evaluator, True)
    peers.Free()
    channel.Free()
    return result


class Crew:
    """`communicator` has the learners, and `size` counts all ranks."""

    def __init__(self, roles: Roles, size: int, learners: Any, mail: Mail) -> None:
        self.roles, self.size, self.office = roles, size, Office(mail)
        self.communicator = ranks = Communicator(learners, sleeps=roles.actors > 0)
        each = roles.actors // ranks.size
        self._numbers = range(ranks.rank * each, (ranks.rank + 1) * each)
        actors = range(ranks.size + self._numbers.start, ranks.size + self._numbers.stop)
        self.actors = [RankLink(self.office, rank, actors) for rank in actors]
        self._evaluator = RankLink(self.office, size - 1, [size - 1]) if roles.evaluator and ranks.is_root else None

    def lead(self, work: Callable[[], Any], shares_result: bool) -> Any:
        token = _current.set(self)
        try:
            result = work()
            verdict = pack_reply(result if shares_result else None)
        except BaseException as error:
            seconds = _SECONDS_FOR_IMPORTS if isinstance(error, UsageError | SystemExit) else _SECONDS_AFTER_FAILURE
            if not self._dismiss(pack_reply(_for_others(error)), seconds):
                abort_at_exit()
            raise
        finally:
            _current.reset(token)
        self._dismiss(verdict, math.inf)
        return result

    def envs_from_recipe(
        self, recipe: EnvRecipe, count: int, seed: int, asked: Mapping[str, Any], folder: Any, cleanup: Any
    ) -> ActorEnvs:
        """`count` on each actor. The first of all makes the videos."""
        video = {name: value for name, value in asked.items() if name.startswith("save_video")}
        make, registry = functools.partial(env_making.env_from_recipe, recipe, count, seed, video), pack_registry()
        makers = [functools.partial(make, folder, (number, self.roles.actors)) for number in self._numbers]
        facts = ask_each(self.actors, "make_env", [(registry, seed, maker, recipe.env_type) for maker in makers])
        return self._joined(facts, cleanup)

    def envs_from_objects(self, seed: int, asked: Mapping[str, Any], *arguments: Any, cleanup: Any) -> ActorEnvs:
        """Each actor has its own from its call of `learn`. `arguments` are the last of `env_from_object`."""
        names = ("num_env", "env_type", "frame_stack", *env_making.ONLY_FOR_IDS)
        call = seed, {name: asked[name] for name in names if name in asked}, *arguments
        return self._joined(ask_each(self.actors, "make_own_env", [call] * len(self.actors)), cleanup)

    def evaluation(self, setup: Any, model: Any, observer: Any) -> RankEvaluation:
        return RankEvaluation(setup, model, observer, self._evaluator)

    def _joined(self, facts: list[Any], cleanup: contextlib.ExitStack) -> ActorEnvs:
        envs = ActorEnvs(self.actors, facts)
        if not self.roles.central_inference:
            return envs
        # A thread is then the only one to hold a policy, and acts in all these envs while the learner learns.
        worker = Worker(None, {}, lambda: None)
        link = cleanup.enter_context(contextlib.closing(ThreadLink(worker, self.office.gives_up)))
        return ActorEnvs([link], [worker.use_env(envs, facts[0].family)])

    def _dismiss(self, verdict: bytes, seconds: float) -> bool:
        ranks = [link.rank for link in (*self.actors, self._evaluator) if link is not None]
        for rank in ranks:
            self.office.mail.send(rank, verdict, is_notice=True)
        return self.office.mail.close(ranks, seconds)


def _for_others(error: BaseException) -> BaseException:
    """They end as the learner does, but leave it to show a traceback."""
    for kind in (UsageError, NonFiniteError, KeyboardInterrupt):
        if isinstance(error, kind):
            return kind(*error.args[:1])
    return SystemExit(error.code if isinstance(error, SystemExit) and isinstance(error.code, int | None) else 1)

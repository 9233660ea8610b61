"""`Run`: what a `learn()` gets for its seeds, logs, evaluation, checkpoints and ranks."""

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from baselines._entrance.spec import EnvSpec
from baselines._errors import UsageError
from baselines._mpi.launcher import launcher_rank
from baselines._storage.state_file import State
from baselines._tensor.building import within
from baselines._tensor.compilation import compile_update, prefers_xla, trace_count
from baselines._tensor.weight_budget import counting_weights
from baselines._training import notices
from baselines._training.callbacks import CallbackStates
from baselines._training.episodes import EpisodeStatistics
from baselines._training.finite import check_update
from baselines._training.infos import InfoMeans
from baselines._training.limits import Limits
from baselines._training.optimizing import surroundings_of
from baselines._training.periodic_evaluation import EvaluationObserver
from baselines._training.run_state import RESERVED, RunState
from baselines._training.setup import Setup
from baselines._training.sizes import SizeGuard
from baselines._training.supervisor import Supervisor
from baselines._training.training_env import TrainingEnv
from baselines._training.trial_env import TrialEnv
from baselines.common.schedules import _of_remaining
from baselines.kit.actors import Actors, make_actors
from baselines.kit.collector import Collector
from baselines.kit.model import Model
from baselines.kit.networks import Network
from baselines.kit.replay_factory import check_expert_options, make_replay
from baselines.kit.rollouts import RolloutCollector

T = TypeVar("T")
_current: contextvars.ContextVar["Run"] = contextvars.ContextVar("run")


def current_run() -> "Run":
    """The run of the `learn()` that is being called."""
    try:
        return _current.get()
    except LookupError:
        raise UsageError("There is no run. Call this inside a function that has @kit.algorithm.") from None


def progress_keys(run: "Run") -> dict[str, Any]:
    """The log keys that tell how far a run has come, unless its algorithm has others."""
    row: dict[str, Any] = {"total_timesteps": run.steps, "fps": run.clock.speed(run.steps)}
    episodes = {"episodes": run.episodes.count, "eprewmean": run.episodes.mean_return}
    return row | episodes | {"eplenmean": run.episodes.mean_length} if run.steps_env else row


class Run:
    """The chores of a run, on every rank, so that a `learn()` holds only its algorithm.

    Whatever lasts from one update to the next has to be in the agent, in `rng`, or in an object that `track` got.

    Attributes:
        env: A VecEnv, with its normaliser.
        rng: This rank's generator.
        communicator: The ranks that train together.
        arguments: All those of `learn`, after the presets. Before `updates`, it may put in those that it derives.
        given: The keywords that the caller gave.
        saved_model: The state from which the run starts or resumes, or None. It goes once `updates` begins.
        episodes: `count`, `mean_return`, `mean_length` and `success_rate`, over all ranks.
        clock: `elapsed` seconds, and `speed(steps)`.
        cleanup: An `ExitStack` that ends with the run.
    """

    model: Model

    def __init__(self, setup: Setup, cleanup: contextlib.ExitStack) -> None:
        self._setup, self.cleanup = setup, cleanup
        self.env: Any = setup.env
        self.seed, self.communicator, self.options = setup.seed, setup.communicator, setup.options
        self.arguments, self.given = setup.arguments, setup.given
        self.rng = np.random.default_rng([self.seed, launcher_rank()])
        self.episodes = EpisodeStatistics(self.communicator, setup.algorithm.episode_window)
        training_env = self.env and TrainingEnv(self.env, self.communicator)
        infos = InfoMeans(self.options.info_keywords, self.communicator, setup.algorithm.episode_window)
        callbacks = CallbackStates(self.options.callbacks)
        self._state = RunState(self.seed, self.rng, self.communicator, training_env, self.episodes, infos, callbacks)
        self._supervisor = Supervisor(setup, self._state, cleanup)
        self.clock = self._supervisor.clock
        self._summaries: dict[str, Any] = {}
        self._restarts: list[Callable[[], None]] = []
        self._metrics: dict[str, Any] = {}
        self._is_logged = self._is_recorded = self._stops = self._needs_infos = False
        self._ending: Callable[[], None] | None = None
        self._trial_env: TrialEnv | None = None
        self._actors: Actors | None = None

    @property
    def update(self) -> int:
        """The number of the present update, from 1."""
        return self._supervisor.update

    @property
    def steps(self) -> int:
        """Over all ranks, at the end of the present update."""
        return self._supervisor.steps

    @property
    def steps_per_update(self) -> int:
        return self._supervisor.steps_per_update

    @property
    def total_steps(self) -> int:
        """Where the run will end, if nothing stops it."""
        return self._supervisor.total_steps

    @property
    def has_steps(self) -> bool:
        """False for a run that only builds and loads its model."""
        return bool(self.arguments["total_timesteps"]) or any(self._supervisor.limits)

    @property
    def steps_env(self) -> bool:
        return self._state.steps_env

    @property
    def has_actors(self) -> bool:
        """Whether `actors` gives `Actors`. One process has those too, if it is given a lag or a limiter."""
        return any(self.arguments[name] for name in self._setup.algorithm.actor_options)

    @property
    def is_from_scratch(self) -> bool:
        """Whether all that the model knows came from steps that this run still has."""
        return self._setup.load_path is None and not self._supervisor.has_lost_replay

    @property
    def saved_model(self) -> State | None:
        return self._setup.saved_model

    @property
    def folder(self) -> Path:
        """The run's own, which is known once `updates` has begun."""
        return self._setup.files.folder

    @property
    def bootstrap_time_limits(self) -> bool:
        chosen = self.options.bootstrap_time_limits
        return self.arguments.get("gamma") != 1 if chosen is None else chosen

    @functools.cached_property
    def spec(self) -> EnvSpec:
        """That of the env. A run without one sets it."""
        if self.env is None:
            raise UsageError("The run has no env. Set run.spec = kit.EnvSpec(observation_space, action_space).")
        return EnvSpec.of(self.env, self.arguments.get("mask_actions", False))

    @functools.cached_property
    def network(self) -> Network:
        """The user's, with value_network, normalize_observations and critic_keys if `learn` has those."""
        names = self.arguments.keys() & {"value_network", "normalize_observations", "critic_keys"}
        network = Network(
            self.arguments["network"], self.arguments["network_kwargs"], **{x: self.arguments[x] for x in names}
        )
        return network.apart_from(start.layers) if (start := self._setup.given_model) else network

    def build(self, unsaved: State | None = None, **settings: Any) -> Any:
        """`Agent(spec, network, **settings)`, as rank 0 has it. The file keeps `settings`, but not `unsaved` keywords.

        A saved model is loaded later, when `updates` begins.
        """
        algorithm = self._setup.algorithm
        settings |= {name: self.arguments[name] for name in algorithm.agent_options}
        with self._guarding_sizes():
            model = Model(algorithm, self.spec, self.network, settings, unsaved)
        self._adopt(model)
        return model.agent

    def track(self, name: str, thing: T, *, shared: bool = False) -> T:
        """Keep `thing`, which has `get_state()` and `set_state(state)`, in the checkpoints. Each rank has its own.

        A `shared` one is equal on all ranks. One with `begin(obs)` is told whenever the envs start anew. Only the
        newest checkpoint holds the one named replay, and the env is stepped if one is named collector.
        """
        if name in (*RESERVED, *self._state.own, *self._state.shared) or self._supervisor.is_training:
            raise UsageError(f"{name!r} can't be tracked. Give it a name that isn't taken, and do so before updates.")
        if not (hasattr(thing, "get_state") and hasattr(thing, "set_state")):
            raise UsageError(f"{name} is a {type(thing).__name__}. To be tracked it needs get_state and set_state.")
        (self._state.shared if shared else self._state.own)[name] = thing
        return thing

    def collector(self, kind: Callable[..., Collector] = Collector, **options: Any) -> Any:
        """A tracked `Collector` for the agent's policy, whose steps suit `replay`."""
        options = {"bootstrap_time_limits": self.bootstrap_time_limits, "keeps_raw": True} | options
        return self.track("collector", kind(self.env, self.spec, self.model.policy.actions.to_env, **options))

    def actors(self, kind: Callable[..., Collector], **options: Any) -> Any:
        """A tracked `kind(env, policy, rng=rng, **options)`, or `Actors` of that kind if the user asked for them.

        The kind has `collect`, and mustn't use the run: it and the options may be sent to other ranks.
        """
        make = functools.partial(kind, **{"bootstrap_time_limits": self.bootstrap_time_limits} | options)
        if not self.has_actors:
            return self.track("collector", make(self.env, self.model.policy, rng=self.rng))
        self._actors, self._state.has_actors = make_actors(self, kind, make), True
        return self.track("collector", self._actors)

    def rollouts(self, nsteps: int, kind: Callable[..., RolloutCollector] = RolloutCollector, **options: Any) -> Any:
        """`actors` with a `RolloutCollector` for the agent's `ActorCritic`."""
        if (policy := self.model.policy).initial_state is not None:
            policy.initial_state = np.zeros((self.env.num_envs, policy.training_state_width), np.float32)
        return self.actors(kind, nsteps=nsteps, **options)

    replay = make_replay

    def trial_env(self) -> TrialEnv:
        """Where the algorithm can `play` test episodes of its own, on each rank.

        Checkpoints hold it from the first call on, which belongs in `before_first`.
        """
        if not (self._supervisor.is_training and self.steps_env):
            raise UsageError("trial_env needs a run that steps its env. Call it once updates has begun.")
        if self._trial_env is None:
            self._trial_env = TrialEnv(self._state, self.spec, self.options.eval_env, self.cleanup)
            self.say(*notices.not_restored(self._trial_env.lost))
        return self._trial_env

    def compile(self, update: Callable[..., Any]) -> Callable[..., dict[str, Any]]:
        """A function of tensors that gives metrics by name, as one call for arrays. It uses XLA where that helps.

        Arguments may be numbers, None and tuples too. A number may change without a new trace.
        """
        return compile_update(update, xla=self._uses_xla, mirror=getattr(self.model.policy, "mirror", None))

    def compile_steps(
        self, step: Callable[..., Any], then: Callable[[], Any] | None = None
    ) -> Callable[..., dict[str, Any]]:
        """`compile` for a stack of steps, and `then`. Positional arguments and the metrics have a row for each step.

        Keywords are the same for all steps.
        """
        mirror = getattr(self.model.policy, "mirror", None)
        return compile_update(step, xla=self._uses_xla, is_stacked=True, then=then, mirror=mirror)

    def schedule(self, name: str, setting: Any, rising: bool = False) -> Callable[[], float]:
        """The present value of the argument `name`: a constant, or a function of f, which falls from 1 to 0.

        A `rising` function is one of p, which goes from 0 to 1 and is read at the update's last step.
        """
        value_at, progress = _of_remaining(name, setting), self._supervisor
        if callable(self.arguments.get(name)):  # functions can only be compared by what they give
            self.compare_by(name, "a schedule through " + ", ".join(f"{value_at(f):.9g}" for f in (1, 0.6, 0.3, 0.01)))
        if rising:
            return lambda: value_at((progress.steps - 1) / progress.total_steps)
        return lambda: value_at(1 - (progress.steps - progress.steps_per_update) / progress.total_steps)

    def refuse(self, names: Iterable[str], reason: str) -> None:
        """Raise "<name> <reason>" if the caller changed one of these options, which would have no effect."""
        for name in names:
            if name in self.given and self.given[name] != self._setup.algorithm.options[name].default:
                raise UsageError(f"{name} {reason}")

    def changed_from_model(self, *names: str) -> list[str]:
        """Those of these settings for which the caller gave a new run other values than its `load_path` has."""
        earlier = {} if self._setup.restored else (self.saved_model or {}).get("settings", {})
        return [name for name in names if name in self.given.keys() & earlier and self.given[name] != earlier[name]]

    def compare_by(self, name: str, summary: Any) -> None:
        """A resume then compares this in place of the argument `name`."""
        self._summaries[name] = summary

    def limit(self, updates: int = 0, episodes: int = 0, seconds: float = 0, *, only_one: bool = False) -> None:
        """Other ends than total_timesteps, of which the first counts. 0 is no limit. Call it before `build`.

        With `only_one` a second end is refused. The error calls these max_iters, max_episodes and max_seconds.
        """
        limits = Limits(updates, episodes, seconds)
        self._supervisor.limits = limits.check(self.arguments["total_timesteps"]) if only_one else limits

    def updates(
        self,
        steps: int,
        *,
        log_interval: int | None = None,
        progress: Callable[["Run"], dict[str, Any]] = progress_keys,
        before_first: Callable[[], Any] | None = None,
        after_last: Callable[[], Any] | None = None,
        observer: EvaluationObserver | None = None,
    ) -> Iterator[int]:
        """Start or resume the run, count its updates from 1, and do the chores after each.

        Args:
            steps: The env steps of an update on this rank. With no collector they are gradient steps.
            log_interval: Steps between log rows. By default each update has one.
            progress: Gives the keys that a row has besides those of `log`. It mustn't wait for other ranks.
            before_first: Called once the run has its folder and its state, unless it has no steps.
            after_last: Called after the last checkpoint of a finished run. It may change the model that is saved.
            observer: Looks on at evaluations.
        """
        if "model" not in vars(self):
            raise UsageError("The run has no agent. Call run.build before run.updates.")
        supervisor, mirror = self._supervisor, getattr(self.model.policy, "mirror", None)
        check_expert_options(self, self._state.own.get("replay"))
        supervisor.check(self.model, self._summaries, self.bootstrap_time_limits)
        if not self.has_steps:
            return
        self._open_collector()
        for restart in () if self._setup.restored else self._restarts:
            restart()
        supervisor.start(steps, observer)
        if before_first is not None:
            before_first()

        def end_early() -> None:
            self._finish_update(progress, stop=True)
            supervisor.finish(after_last)

        self._ending = end_early
        while supervisor.steps < supervisor.total_steps and not supervisor.is_stopped:
            if mirror:
                if not mirror.is_renewed or self.options.callbacks:  # something else may have changed the weights
                    mirror.refresh()
                mirror.is_renewed = False
            supervisor.begin_update()
            self._metrics, self._is_recorded = {}, False
            self._is_logged = log_interval is None or self.crossed(log_interval) > 0
            yield supervisor.update
            self._finish_update(progress, self._stops)
        self._ending = None
        supervisor.finish(after_last)

    def record(self) -> None:
        """Share the collector's episodes and the normaliser's statistics with the other ranks, which call it too.

        It belongs between collecting and learning. An update that leaves it out has it done at its end.
        """
        self._is_recorded = True
        if self.steps_env:
            self.episodes.add(self._state.own["collector"].take_episodes())
            self._state.env.merge_statistics()

    def log(self, metrics: Mapping[str, Any], *, write: bool | None = None) -> None:
        """Add to this update's row. Of a stack of steps the last counts. Those named loss must be finite.

        `write`, which has to be the same on all ranks, overrules the log_interval. The last update is always written.
        """
        for name, value in metrics.items():
            is_stack = type(value) is np.ndarray and value.ndim
            self._metrics[name] = (
                (value.item(-1) if value.ndim == 1 else float(value[-1].mean())) if is_stack else value
            )
        if write is not None:
            self._is_logged = write

    def crossed(self, period: int) -> int:
        """How many multiples of `period` this update's steps have passed."""
        steps = self._supervisor.steps
        return steps // period - (steps - self._supervisor.steps_per_update) // period

    def stop(self, at_step: int | None = None) -> None:
        """End the run after this update, on all ranks. `at_step` is where all of them cut the update short."""
        self._stops = True
        if at_step is not None:
            self._supervisor.steps = at_step

    def check_finite(self, values: Mapping[str, Any]) -> None:
        """Raise `NonFiniteError` for the first that isn't. All ranks must have the same values."""
        check_update(values, self.update, self.steps)

    def sound_model_state(self) -> State:
        """`model.get_state()`, after a check that the weights are finite."""
        return self._supervisor.sound_model_state()

    def has_reached_target(self) -> bool:
        return self._supervisor.has_reached_target()

    def rewind_statistics(self, statistics: Any) -> None:
        """Give the normaliser a rollout's `statistics` back. All ranks call it together."""
        self._state.env.rewind_statistics(statistics)

    def say(self, *lines: str) -> None:
        """Tell the user, once for all ranks."""
        self._supervisor.say(*lines)

    @functools.cached_property
    def _uses_xla(self) -> bool:
        return prefers_xla(self.model.layers, self.communicator)

    @contextlib.contextmanager
    def _guarding_sizes(self) -> Iterator[None]:
        sizes = SizeGuard(self._setup.algorithm.name, self.arguments, self.env, self.saved_model, self.has_steps)
        with counting_weights(sizes.budget):
            yield
        sizes.check()

    def _adopt(self, model: Model) -> None:
        self.model, self._weight_names, self._traces = model, set(model.weights), -1
        self.cleanup.callback(self.spec.freeze)
        if (ranks := self.communicator).size > 1:
            model.set_agent_state(ranks.broadcast(model.get_state() if ranks.is_root else {}))

    def _open_collector(self) -> None:
        """Only now is it known what the run and its replay want of the steps."""
        collector: Any = self._state.own.get("collector")
        if self.steps_env and self.options.info_keywords:
            if not isinstance(collector, Collector | Actors):
                raise UsageError("info_keywords needs an algorithm whose collector is a kit.Collector. Leave it out.")
            collector._show_steps_to(self._state.infos.watch)
        if self.steps_env and self._needs_infos:
            collector.gives_infos = True
        if self._actors is not None:
            self._actors._open()
        elif self.has_actors:
            raise UsageError("The algorithm has options for actors. Get its collector from run.actors or run.rollouts.")

    def _finish_update(self, progress: Callable[["Run"], dict[str, Any]], stop: bool) -> None:
        if not self._is_recorded:
            self.record()
        if has_compiled := self._traces != trace_count():
            self._traces = trace_count()
            for name in sorted(self.model.weights.keys() - self._weight_names):
                raise UsageError(
                    f"The weight {name} was made during an update, so no saved model could be loaded. Build each "
                    "layer in the agent's __init__, such as by calling it on keras.Input."
                )
        self.check_finite({name: value for name, value in self._metrics.items() if "loss" in name})
        if self._actors is not None:
            self._metrics |= self._actors._metrics(self._is_logged, has_compiled)
        self._supervisor.finish_update(lambda: progress(self) | self._metrics, self._is_logged, stop)

    def _call(self, learn: Callable[[], Any]) -> Model:
        """The whole run, around the body of a `learn()`."""
        try:
            self.cleanup.callback(_current.reset, _current.set(self))
            self.cleanup.enter_context(within(surroundings_of(self._setup, self._restarts, self._summaries)))
            learn()
            if self._ending is not None:  # it left its loop
                self._ending()
            if "model" not in vars(self) or not self._supervisor.is_checked:
                raise UsageError(f"{self._setup.algorithm.name} has to call run.build and loop over run.updates.")
        except BaseException as error:
            self._supervisor.close(error)
            raise
        self._supervisor.close(None)
        return self.model

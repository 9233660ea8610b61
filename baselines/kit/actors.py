"""`Actors`: a collector whose rounds are ordered ahead, so that they come from weights of a fixed age."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from baselines._actors.sources import ActorSource, OwnSource, Reports
from baselines._storage.state_file import State
from baselines._training import notices
from baselines._training.episodes import Episode

if TYPE_CHECKING:
    from baselines.kit.run import Run


def lag_in(arguments: Mapping[str, Any]) -> int:
    """The user's, or else the least with which actors and learners work at once."""
    return min(arguments["actors"], 1) if arguments["lag"] is None else arguments["lag"]


def make_actors(run: "Run", kind: Any, make: Callable[..., Any]) -> "Actors":
    """`make(env, policy, rng=rng)` gives a collector of this `kind`, on each actor or else in this process."""
    setup, lag = run._setup, lag_in(run.arguments)
    source: ActorSource | OwnSource
    if count := run.arguments["actors"]:
        source, learners = ActorSource(run.env, run.model, make), run.communicator.size
        run.compare_by("learners", learners)
        setup.notices.append(notices.roles(count, setup.num_env or 0, learners, run.arguments["central_inference"]))
    else:
        source = OwnSource(make(run.env, run.model.policy, rng=run.rng))
    return Actors(kind, source, lag, setup, run._supervisor)


class Actors:
    """What `Run.actors` gives in place of a collector of its `kind`, if the user has asked for actors or a lag.

    Round n is played with the weights that update n - `lag` began with, and each actor's part of it is waited for in
    turn. So no result depends on who is quicker. `len()` counts the rounds that are ordered and not yet taken.
    """

    def __init__(self, kind: Any, source: OwnSource | ActorSource, lag: int, setup: Any, position: Any) -> None:
        self.lag, self.gives_infos = lag, False
        self.has_begun_anew = False
        """Whether the envs were reset since the last order, which dropped any rounds that were under way."""
        self._kind, self._source, self._seed, self._position = kind, source, setup.seed, position
        self._links = setup.crew.actors if setup.crew else []
        self._ordered: deque[tuple[int, Reports]] = deque()
        self._episodes: list[Episode] = []
        self._watch: Callable[[Any, Any], None] | None = None
        self._age, self._waited, self._unsettled = 0, 0.0, 0

    def __len__(self) -> int:
        return len(self._ordered)

    def collect(self, **settings: Any) -> Any:
        """What the collector's `collect` gave for the oldest round. The settings go to the newest."""
        while len(self) <= self.lag:
            self.order(**settings)
        return self.take()

    def order(self, **settings: Any) -> None:
        """Have a round collected with the present weights. A setting that is an array has a row for each env."""
        self.has_begun_anew = False
        self._ordered.append((self._position.update, self._source.order(settings)))

    def take(self) -> Any:
        """Wait for the oldest round, and give it as one collector of all the envs would."""
        (update, wait), start = self._ordered.popleft(), time.monotonic()
        reports = wait()
        self._age, self._waited = self._position.update - update, self._waited + time.monotonic() - start
        for first_env, report in zip(self._source.first_envs, reports, strict=True):
            episodes = map(Episode._make, report["episodes"])
            self._episodes += [episode._replace(env_index=first_env + episode.env_index) for episode in episodes]
            for dones, infos in report["steps"] if self._watch else ():
                self._watch(dones, infos)  # type: ignore[misc]
        experience = self._kind.join([report["experience"] for report in reports])
        self._source.absorb(reports, experience)
        return experience

    def take_episodes(self) -> list[Episode]:
        episodes, self._episodes = sorted(self._episodes, key=lambda episode: episode.step), []
        return episodes

    def begin(self, obs: Any) -> None:
        self._ordered.clear()
        self.has_begun_anew = True
        self._source.begin(obs, [self._seed, self._position.steps])
        self._last_times = self._times()

    def get_state(self) -> State:
        """It waits for the rounds that are under way, and keeps them. So no older weights have to be kept."""
        ordered = [{"update": update, "reports": wait()} for update, wait in self._ordered]
        return {"ordered": ordered, "collectors": self._source.get_state()}

    def set_state(self, state: State) -> None:
        self._source.set_state(state["collectors"])
        self._ordered = deque((entry["update"], entry["reports"].copy) for entry in state["ordered"])
        for report in (report for entry in state["ordered"] for report in entry["reports"]):
            # A monitor file's times start with the resume.
            report["episodes"] = [Episode(*x)._replace(end_time=time.time()) for x in report["episodes"]]
        self._last_times = self._times()

    def _show_steps_to(self, watch: Callable[[Any, Any], None]) -> None:
        self._watch = watch

    def _open(self) -> None:
        self._source.open(self.gives_infos, self._watch is not None)

    def _metrics(self, is_logged: bool, has_compiled: bool) -> dict[str, float]:
        """The shares are of the time since the last log row, or since the rounds that had to wait for compiling."""
        self._unsettled = self.lag + 2 if has_compiled else self._unsettled - 1
        metrics: dict[str, float] = {"actors/policy_lag": self._age}
        if self._links:
            times = self._times()
            passed, waited, actors_waited, actors_worked = (x - y for x, y in zip(times, self._last_times, strict=True))
            metrics["actors/wait_share"] = actors_waited / max(actors_waited + actors_worked, 1e-9)
            metrics["learner/wait_share"] = waited / passed
            self._last_times = times if is_logged or self._unsettled > 0 else self._last_times
        return metrics

    def _times(self) -> tuple[float, ...]:
        return time.monotonic(), self._waited, sum(x.waited for x in self._links), sum(x.worked for x in self._links)

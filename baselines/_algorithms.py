"""The registry of algorithms: ours, those of installed packages, and any that an imported module has added."""

import importlib
import importlib.metadata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from baselines._arguments import Option
from baselines._errors import UsageError, suggest

FOR_GAMES = ("ippo", "mappo", "decentralized")
"""Those of ours that train the several agents of a PettingZoo env."""
FOR_ONE_AGENT = (
    *("a2c", "acer", "acktr", "apex", "bc", "c51", "cql", "crossq", "d4pg", "ddpg", "deepq", "gail", "gp_control"),
    *("her", "impala", "iql", "iqn", "mpo", "option_critic", "ppo1", "ppo2", "pqn", "qrdqn", "r2d2", "rainbow", "rnd"),
    *("sac", "sarsa", "td3", "td3_bc", "tqc", "trpo_mpi", "vmpo"),
)
ALGORITHMS = (*FOR_ONE_AGENT, *FOR_GAMES)
"""Ours. Each is a package `baselines.<name>`."""
FOR_IMAGES = ("pretrain", "distaug")
"""Also ours, and also packages, but they learn from stored images and have no policy: `baselines pretrain`."""
OURS = (*ALGORITHMS, *FOR_IMAGES)
OFFLINE = {"bc": "loss", "cql": "mean_q", "iql": "mean_q", "td3_bc": "mean_q"}
"""Those of ours that never step their env, each with the log key to plot in place of returns."""
ENTRY_POINTS = "baselines.algorithms"


@dataclass(frozen=True)
class Algorithm:
    """What `kit.algorithm` was told, which describes the fields."""

    name: str
    agent: Any
    module: str = "baselines"
    options: Mapping[str, Option] = field(default_factory=dict)
    """The parameters of its own `learn`."""
    presets: Any = None
    free: tuple[str, ...] = ()
    budgets: tuple[str, ...] = ()
    methods: Mapping[str, Any] = field(default_factory=dict)
    is_offline: bool = False
    uses_rewards: bool = True
    needs_env: bool = True
    keeps_dict_observations: bool = False
    episode_window: int = 100
    prepare: Callable[[dict[str, Any]], dict[str, Any]] | None = None
    start_file: Callable[[dict[str, Any]], Any] | None = None
    actor_options: tuple[str, ...] = ()
    """Those of `options` that the run reads for its actors. It has none without them."""
    plays_games: bool = False
    agent_options: tuple[str, ...] = ()
    """Those of `options` that go to the agent of a variant, and not to the loop."""

    @property
    def is_ours(self) -> bool:
        return self.module.partition(".")[0] == "baselines"

    @property
    def stored_name(self) -> dict[str, str]:
        """For a file, where the module only serves to tell the user what to import."""
        return {"algorithm": self.name} | ({} if self.is_ours else {"module": self.module})

    @property
    def learn(self) -> Callable[..., Any]:
        return _registered[self.name][1]

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Ours go by name. Any other may be unknown to the process that gets it, and takes only its agent along."""
        if self.is_ours and self.name in OURS:
            return find_algorithm, (self.name,)
        return Algorithm, (self.name, self.agent, self.module, {}, None, (), (), self.methods)


_registered: dict[str, tuple[Algorithm, Callable[..., Any]]] = {}


def register(algorithm: Algorithm, learn: Callable[..., Any]) -> None:
    """A module may register its own name again, as a notebook's cell does."""
    name = algorithm.name
    owner = _registered[name][0].module if name in _registered else None
    is_reserved = name in (*OURS, "policy") and not algorithm.is_ours
    if is_reserved or owner not in (None, algorithm.module):
        raise UsageError(
            f"The name {name!r} is taken by {owner or 'baselines'}. Give the algorithm in {algorithm.module} another "
            "in kit.algorithm, so that its models aren't loaded as that one's."
        )
    _registered[name] = algorithm, learn


def find_algorithm(word: str) -> Algorithm:
    """The algorithm that the user means by `name` or `module:name`, which may take an import."""
    module, _, name = word.rpartition(":")
    if module:
        try:
            _import(module)
        except (ModuleNotFoundError, TypeError) as error:
            raise UsageError(
                f"The module of {word} can't be imported ({error}). Start in its folder, or install it."
            ) from error
    elif name in OURS:
        _import(f"baselines.{name}")
    elif name not in _registered:
        for entry in importlib.metadata.entry_points(group=ENTRY_POINTS, name=name):
            entry.load()
    if name not in _registered:
        known = {*ALGORITHMS, *_registered, *importlib.metadata.entry_points(group=ENTRY_POINTS).names}
        raise UsageError(f"There is no algorithm {name!r}. {suggest(name, known)} One of your own is module:name.")
    return _registered[name][0]


def _import(module: str) -> None:
    """A package may put off the import that registers its `learn`, as a2c does."""
    getattr(importlib.import_module(module), "learn", None)


def where_option_is(name: str) -> str:
    """A sentence that names those of our algorithms which take the option, if any do. It imports them all."""
    takers = [word for word in ALGORITHMS if name in find_algorithm(word).options]
    return f" {name} is an option of {', '.join(takers)}." if takers else ""


def check_algorithm(word: str) -> None:
    if word not in ALGORITHMS:
        find_algorithm(word)


def stored_algorithm(saved: Mapping[str, Any]) -> Algorithm:
    """The algorithm that a file names. Nothing but ours is imported for it."""
    name, module = saved["algorithm"], saved.get("module")
    if name in OURS or name in _registered:
        return find_algorithm(name)
    file = saved.get("path", "The file")
    if module is None:
        raise UsageError(f"{file} is a model of {name!r}, which this release lacks. Upgrade baselines.")
    where = "the script that defines it" if module == "__main__" else module
    raise UsageError(
        f"{file} is of the algorithm {name!r}, and a file never imports a module. If you trust {where}, import it "
        f"first, or on the command line give --alg={'MODULE' if module == '__main__' else module}:{name}."
    )

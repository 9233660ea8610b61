"""The limits on sizes, past which input is refused before it takes time or memory. The manual has this table."""

from typing import Any, NamedTuple

from baselines._errors import UsageError


class TooLargeError(UsageError):
    """A size that is past a limit, the machine's memory, or what a file holds."""


class Limit(NamedTuple):
    most: int
    what: str
    options: tuple[str, ...] = ()
    """The options that it bounds, wherever they appear. In a list it bounds each entry."""

    def check(self, amount: float, subject: str, advice: str) -> None:
        if amount > self.most:
            raise TooLargeError(f"{subject}, and the limit is {self.most:,} {self.what}. {advice}")


ENVS = Limit(32_768, "envs made from an id", ("num_env", "rollout_batch_size"))
FRAMES = Limit(1_024, "stacked frames", ("frame_stack", "nstack"))
ROLLOUT = Limit(
    2**26,
    "steps in a rollout",
    ("nsteps", "timesteps_per_batch", "timesteps_per_actorbatch", "nb_rollout_steps", "nminibatches", "actor_steps"),
)
ACTORS = Limit(32_768, "actors", ("actors",))
LAG = Limit(1_000, "updates of lag", ("lag",))
BATCH = Limit(
    2**24,
    "rows in a batch",
    ("batch_size", "demo_batch_size", "microbatch_size", "optim_batchsize", "model_batch_size"),
)
SEQUENCE = Limit(65_536, "steps in a sequence", ("n_step", "burn_in", "sequence_length", "sequence_period"))
GRADIENT_STEPS = Limit(
    2**24,
    "gradient steps in a row",
    ("gradient_steps", "nb_train_steps", "n_batches", "pretrain_steps", "d_step", "renorm_warm_up", "model_steps"),
)
PASSES = Limit(
    10_000, "passes in an update", ("noptepochs", "optim_epochs", "vf_iters", "cg_iters", "g_step", "replay_ratio")
)
EPISODES = Limit(1_000_000, "episodes played in a row", ("episodes", "eval_episodes", "n_test_rollouts"))
UNITS = Limit(
    65_536,
    "units in a layer",
    (
        *("num_hidden", "hidden", "hiddens", "hid_size", "hidden_size", "adversary_hidden_size", "predictor_hidden"),
        *("critic_hidden", "nlstm", "convs", "depths", "filters", "units", "channels", "features"),
    ),
)
LAYERS = Limit(1_000, "layers", ("num_layers", "layers", "num_hid_layers", "num_blocks", "critic_blocks"))
CRITICS = Limit(1_000, "critics", ("num_critics",))
VIEWS = Limit(1_000, "views of an image", ("views",))
PIXELS = Limit(1_024, "pixels of a shift or a stride", ("random_shift", "strides"))
SNAPSHOTS = Limit(1_000, "snapshots in a pool", ("pool_size",))
SAMPLES = Limit(
    16_384,
    "atoms, quantiles or samples",
    (
        *("num_atoms", "num_quantiles", "num_target_quantiles", "num_action_quantiles", "num_cosines"),
        *("num_samples", "penalty_samples"),
    ),
)
WEIGHTS = Limit(10**9, "weights in a model")
JOBS = Limit(100_000, "jobs in a sweep")
CONFIG_BYTES = Limit(2**18, "bytes in a config")
CONFIG_VALUES = Limit(100_000, "values in a config, with its aliases spelled out")
UNBACKED_WEIGHTS = Limit(2**22, "weights that a model file declares but lacks")
DEMONSTRATION_STEPS = Limit(20_000_000, "steps in a file of demonstrations")
DEMONSTRATION_EPISODES = Limit(200_000, "episodes stored one by one")
PICKLE_INSTRUCTIONS = Limit(2_000_000, "pickle instructions, beyond two for each byte on disk")

TABLE = [value for value in list(globals().values()) if isinstance(value, Limit)]
OF_OPTION = {name: limit for limit in TABLE for name in limit.options}


def check_option(name: str, value: Any) -> None:
    """Refuse a value past its option's limit. `name` may be a flag. A list has an entry for each layer."""
    limit = OF_OPTION.get(name.removeprefix("--"))
    if limit and isinstance(value, list | tuple):
        LAYERS.check(len(value), f"{name} has {len(value):,} entries", "Shorten it.")
        for entry in value:
            check_option(name, entry)
    elif limit and isinstance(value, int | float):
        limit.check(value, f"{name} asks for {value:,}", "Lower it.")

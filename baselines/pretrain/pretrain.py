"""Unsupervised pre-training of an encoder on stored trajectories (Stooke et al., 2021, arXiv:2009.08319)."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from gymnasium import spaces

from baselines import kit

from . import defaults
from .agent import Agent
from .data import Trajectories, read_parts, usual_length
from .methods import METHODS, settings_of
from .spaces import spec_of

_LONGEST_WARM_UP = 1000
_VALIDATION_SEED = 0
_OF_METHODS = (
    *("steps_ahead", "sequence_length", "burn_in", "latent_size", "hidden_size", "tau", "shift_probability"),
    *("shift_pad", "kl_coef", "ent_coef", "gamma", "cell_size"),
)
_OF_ENV = ("env_type", "env_kwargs", "wrappers", "frame_stack", "gamestate")
_OF_PLAYING = (
    *("num_env", "normalize", "save_video_interval", "save_video_length", "reward_scale", "load_replay", "eval_env"),
    *("eval_interval", "eval_episodes", "evaluator", "target_return", "info_keywords", "bootstrap_time_limits"),
)


@kit.algorithm(
    "pretrain",
    Agent,
    presets=defaults,
    free=["validation_batches"],
    is_offline=True,
    uses_rewards=False,
    needs_env=False,
)
def train(
    *,
    data: kit.ExpertPath | None = None,
    method: str = "atc",
    total_timesteps: kit.Natural = 20_000,
    network: Any = "pixel_cnn",
    batch_size: kit.Count | None = None,
    lr: kit.Scheduled = 1e-3,
    lrschedule: Literal["cosine", "constant"] = "cosine",
    warm_up_steps: kit.Natural | None = None,
    max_grad_norm: kit.Positive | Literal["auto"] | None = "auto",
    validation_fraction: kit.BelowOne = 0.0,
    validation_batches: kit.Count = 10,
    log_interval: kit.Count = 100,
    steps_ahead: kit.Natural | None = None,
    sequence_length: kit.Count | None = None,
    burn_in: kit.Natural | None = None,
    latent_size: kit.Count | None = None,
    hidden_size: kit.Count | None = None,
    tau: kit.Fraction | None = None,
    shift_probability: kit.Fraction | None = None,
    shift_pad: kit.Count | None = None,
    kl_coef: kit.NonNegative | None = None,
    ent_coef: kit.NonNegative | None = None,
    gamma: kit.Fraction | None = None,
    cell_size: kit.Count | None = None,
    **network_kwargs: Any,
) -> kit.Model:
    """Train a network's convolutions on stored images, and return a model whose `encoder` they are.

    It needs no env. If it gets one, that only gives the spaces. An option that is None has the method's own default.

    Args:
        data: The trajectories: an .npz file, a Minari dataset's folder or id, or a list of those.
        method: atc, similarity, cpc, stdim, vae, inverse or pixel_control. distaug trains an image model instead, with
            the options of baselines.distaug.learn.
        total_timesteps: Gradient steps. 0 only builds the model and loads it.
        network: One with convolutions, such as pixel_cnn, cnn, impala_cnn or your own. Its dense layers go unused.
        batch_size: Windows of consecutive steps in a gradient step, on each rank.
        lr: The learning rate, which the warm-up and lrschedule scale.
        lrschedule: After the warm-up, the rate falls to 0 along a cosine, or stays constant.
        warm_up_steps: Gradient steps over which the rate rises from 0. By default a tenth of the run, and at most 1000.
        max_grad_norm: The gradient is scaled down to this norm. auto is 10, and 1000 for cpc. None leaves it as it is.
        validation_fraction: The share at the end of each file that is held out, and only has its metrics logged.
        validation_batches: Held-out batches in each log row. They are the same each time.
        log_interval: Gradient steps between log rows.
        steps_ahead: Steps from an observation to the one that is predicted. For pixel_control, the steps in a return.
        sequence_length: For cpc and pixel_control, the steps of a window that have a loss.
        burn_in: For cpc, the steps before those, which only set the LSTM's state.
        latent_size: Units of the linear layer after the encoder.
        hidden_size: Units of the method's hidden layer, or of cpc's LSTM.
        tau: For atc, similarity and stdim, the share of the way that the target moves in each gradient step.
        shift_probability: For atc and similarity, the share of images that are shifted at random.
        shift_pad: The most pixels by which they are shifted. By default 4 for a side of 84, and others in proportion.
        kl_coef: For vae, the weight of the KL divergence.
        ent_coef: For inverse with discrete actions, the weight of the entropy bonus.
        gamma: For pixel_control, the discount.
        cell_size: For pixel_control, the side of a cell in pixels.
    """
    run = kit.current_run()
    _refuse_unused(run, method)
    parts: list[kit.Demonstrations] = []
    if run.has_steps or not (run.env or run.saved_model):
        run.communicator.together(lambda: parts.extend(read_parts(data)))
    if run.env is None:
        run.spec = kit.EnvSpec.from_state(run.saved_model["env"]) if run.saved_model else spec_of(parts)
    settings = defaults.method_defaults(method, run.spec, usual_length(parts) if parts else math.inf)
    settings |= {name: run.arguments[name] for name in settings if run.arguments.get(name) is not None}
    if settings.get("shift_probability") == 0:
        run.refuse(["shift_pad"], "has no effect with a shift_probability of 0. Leave one out.")
    if isinstance(run.spec.action_space, spaces.Box):
        run.refuse(["ent_coef"], "needs discrete actions, and these are a Box's. Leave it out.")
        settings.pop("ent_coef", None)
    run.arguments |= {name: value for name, value in settings.items() if name in run.arguments}
    count, current_lr = settings.pop("batch_size"), run.schedule("lr", lr)
    norm = METHODS[method].max_grad_norm if max_grad_norm == "auto" else max_grad_norm
    agent = run.build(method=method, max_grad_norm=norm, **settings)
    update, validate = run.compile(agent.update), run.compile(agent.validate)
    if run.has_steps:
        trajectories = Trajectories(parts, run.spec, agent.method, validation_fraction)
        _check_data(run, trajectories, count * agent.method.window)
    parts.clear()  # several files are now held as one

    def batch(rng: np.random.Generator, first_rows: np.ndarray, count: int) -> tuple[Any, Any]:
        return trajectories.sample(rng, first_rows, count), agent.method.noise(rng, count)

    def validated(rng: np.random.Generator) -> kit.Metrics:
        """A window that came twice would tie with itself, and cap the accuracy."""
        return validate(*batch(rng, trajectories.validation, min(count, len(trajectories.validation))))

    for step in run.updates(1, log_interval=log_interval, before_first=lambda: run.say(trajectories.summary())):
        warm_up = min(_LONGEST_WARM_UP, run.total_steps // 10) if warm_up_steps is None else warm_up_steps
        rate = current_lr() * kit.warm_up_cosine(step, warm_up, run.total_steps if lrschedule == "cosine" else None)
        run.log(update(*batch(run.rng, trajectories.training, count), rate) | {"lr": rate})
        if validation_fraction and (run.crossed(log_interval) or step >= run.total_steps):
            run.log(_validation(run, validated, validation_batches))
    return run.model


@functools.wraps(train)
def learn(**keywords: Any) -> kit.Model:
    if keywords.get("method") != "distaug":
        return train(**keywords)
    from baselines import distaug

    return distaug.learn(**{name: value for name, value in keywords.items() if name != "method"})


def _validation(run: kit.Run, of_batch: Callable[[np.random.Generator], kit.Metrics], batches: int) -> kit.Metrics:
    """The ranks share the batches. Each batch has a generator of its own, so that validating never changes training."""
    ranks = run.communicator
    own = [of_batch(np.random.default_rng([_VALIDATION_SEED, i])) for i in range(ranks.rank, batches, ranks.size)]
    rows = [row for of_rank in ranks.gather(own) for row in of_rank]
    return {f"validation_{name}": float(np.mean([row[name] for row in rows])) for name in rows[0]}


def _check_data(run: kit.Run, trajectories: Trajectories, steps_in_batch: int) -> None:
    run.compare_by("data", fingerprint := trajectories.fingerprint())
    if len(set(run.communicator.gather(fingerprint))) > 1:
        raise kit.UsageError("The ranks have different data. Give all the same files: each draws its own batches.")
    kit.check_memory(2 * steps_in_batch * trajectories.examples.row_bytes, "A batch", "Lower batch_size.")


def _refuse_unused(run: kit.Run, method: str) -> None:
    own, earlier = settings_of(method), run.saved_model and run.saved_model["network"].get("method")
    if earlier not in (None, method):
        raise kit.UsageError(f"The model was trained with the method {earlier}. Leave out method to go on with it.")
    for name in (name for name in _OF_METHODS if name not in own):
        takers = ", ".join(other for other in METHODS if name in settings_of(other))
        run.refuse([name], f"is no option of {method}, only of {takers}. Leave it out.")
    if not run.arguments["validation_fraction"]:
        run.refuse(["validation_batches"], "needs held-out data. Set validation_fraction too.")
    if not isinstance(run.arguments["optimizer"], str | None) and "lr" not in run.given:
        run.refuse(["warm_up_steps", "lrschedule"], "scales lr, and the optimiser has its own rate. Give lr too.")
    usual, given = vars(kit.RunOptions()) | {"num_env": 1, "normalize": False}, run.given | vars(run.options)
    for name in (name for name in _OF_ENV if run.env is None and name in given):
        raise kit.UsageError(f"{name} describes an env, and there is none. The data is taken as it was recorded.")
    for name in (name for name in _OF_PLAYING if given.get(name) not in (None, usual.get(name))):
        raise kit.UsageError(f"pretrain plays no episodes, so {name} has no effect. Leave it out.")

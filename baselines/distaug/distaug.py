"""Distribution augmentation (Jun et al., 2020): an image model that is told how each training image was transformed."""

import math
import os
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from gymnasium import spaces

from baselines import kit

from .agent import Agent, check_fits, kinds_of_layers
from .augmentations import FAMILIES, usual_families
from .coding import Coding, describe
from .dataset import Dataset
from .picture import write_picture
from .reading import InMemory, Source, is_on_disk, read_sources

T = TypeVar("T")
PICTURE = "samples.png"
_BATCH_SUBPIXELS, _LARGEST_BATCH, _VALIDATION_SUBPIXELS = 2**12, 32, 2**17
_FOR_ENVS = (
    *("env", "num_env", "env_type", "env_kwargs", "wrappers", "frame_stack", "normalize", "reward_scale", "gamestate"),
    *("save_video_interval", "save_video_length", "load_replay", "eval_env", "eval_interval", "eval_episodes"),
    *("evaluator", "target_return", "info_keywords", "bootstrap_time_limits"),
)
Levels = Annotated[int, kit.Range("from 2 to 256", lambda x: 2 <= x <= 256)]
Orders = Annotated[int, kit.Range("from 1 to 10000", lambda x: 1 <= x <= 10_000)]


def _prepare(given: dict[str, Any]) -> dict[str, Any]:
    usual, chosen = vars(kit.RunOptions()), getattr(given.get("options"), "__dict__", {}) | given
    for name in (name for name in _FOR_ENVS if chosen.get(name) and chosen[name] != usual.get(name)):
        raise kit.UsageError(f"distaug learns from the images in data, and has no env. Leave out {name}.")
    if given.get("data") is not None and not is_on_disk(given["data"]):
        given["data"] = InMemory(given["data"])
    if not isinstance(given.get("optimizer"), str | None):  # it has its own decay
        given.setdefault("weight_decay", 0)
    for name in ("attention", "augmentations"):
        if isinstance(text := given.get(name), str):
            given[name] = [word for word in text.strip("[]").replace(",", " ").split() if word != "none"]
    return given


@kit.algorithm("distaug", Agent, needs_env=False, prepare=_prepare, free=("validation_images", "num_samples"))
def learn(
    *,
    data: kit.PathLike | Sequence[kit.PathLike] | Any = None,
    total_timesteps: kit.Natural = 1500,
    image_key: str | None = None,
    image_size: kit.Count | None = None,
    levels: Levels = 256,
    augmentations: Sequence[str] | str | None = None,
    num_orders: Orders = 4,
    conditional: bool = True,
    layers: kit.Count = 2,
    width: kit.Count = 64,
    heads: kit.Count = 2,
    attention: Sequence[str] | str | None = None,
    dropout: kit.BelowOne = 0.0,
    batch_size: kit.Count | None = None,
    lr: kit.Scheduled = 1e-3,
    warm_up_steps: kit.Natural = 100,
    lrschedule: Literal["cosine", "constant"] = "cosine",
    weight_decay: kit.NonNegative = 0.01,
    max_grad_norm: kit.Positive | None = 1.0,
    weight_averaging: kit.BelowOne = 0.999,
    validation_fraction: kit.BelowOne = 0.1,
    validation_images: kit.Count | None = None,
    num_samples: kit.Natural = 16,
    log_interval: kit.Count = 250,
) -> kit.Model:
    """Train a model of images, and return it. It has `sample` and `score`. Steps are gradient steps.

    Args:
        data: The images: an array, an .npy or .npz file, demonstrations, or a list of those.
        total_timesteps: Gradient steps. 0 only builds the model and loads it.
        image_key: The array of an .npz file, or the part of a Dict observation, where several hold images.
        image_size: Larger images are shrunk until their longer side has this many pixels. By default they are
            shrunk to at most 4,096 subpixels, such as 64x64 in grey.
        levels: The values that a subpixel can take. Bytes are rounded down to so many.
        augmentations: The families of transformations, or none: rotation, transposition, half_turn, channel_order,
            jigsaw, random_order, inversion, randaugment and source. By default the first two, or half_turn for
            images that aren't square.
        num_orders: The fixed orders of the pixels in random_order.
        conditional: Whether the model is told each transformation. If not, it learns the transformed images too.
        layers: Blocks of attention and an MLP.
        width: Features of each subpixel.
        heads: Attention heads.
        attention: The kinds that the layers repeat: dense, local or strided. By default local and strided, and from
            four layers on strided and three times local.
        dropout: The share of each block's outputs that training drops.
        batch_size: Images in a gradient step, on each rank. By default as many as have 4,096 subpixels, from 2 to 32.
        lr: The highest learning rate, or a function of f, which falls from 1 to 0 over the run.
        warm_up_steps: Gradient steps over which the rate rises to lr.
        lrschedule: Whether the rate then falls to 0 along a cosine, or stays.
        weight_decay: Shrinks the weights by this times the rate in each step. It skips biases and gains.
        weight_averaging: The decay of the moving average of the weights, which scores and samples. It starts lower,
            so that a short run forgets its first weights. With 0 the latest weights count.
        validation_fraction: The share at the end of each dataset that is held out.
        validation_images: The most held-out images, and training images, that a log row scores. By default as many
            as have 131,072 subpixels.
        num_samples: Images in samples.png, which the run's folder gets at the end. 0 writes none.
        log_interval: Gradient steps between log rows.
    """
    run = kit.current_run()
    has_own_rate = not isinstance(run.arguments["optimizer"], str | None) and "lr" not in run.given
    _refuse_unused(run, has_own_rate)
    base_lr = run.schedule("lr", lr)
    earlier = run.saved_model["settings"] if run.saved_model else {}
    if data is None and (run.has_steps or not earlier):
        raise kit.UsageError("There are no images. Set data to an array, an .npy or .npz file, or demonstrations.")
    sources = [] if data is None else _on_all_ranks(run, lambda: read_sources(data, image_key))
    coding = _on_all_ranks(run, lambda: _coding_of(sources, earlier, levels, image_size))

    length = math.prod(coding.shape)
    families = usual_families(coding.shape) if augmentations is None else augmentations
    derived: dict[str, Any] = {
        "augmentations": [x for x in FAMILIES if x in families] + [x for x in families if x not in FAMILIES],
        "attention": _usual_attention(layers) if attention is None else list(attention),
        "image_size": max(coding.shape[:2]),
    }
    batch_size = batch_size or min(max(2, _BATCH_SUBPIXELS // length), _LARGEST_BATCH)
    run.arguments.update(derived, batch_size=batch_size)
    if "random_order" not in families:
        run.refuse(["num_orders"], "is for the augmentation random_order. Add that, or leave this out.")
    if not families:
        run.refuse(["conditional"], "has no effect without augmentations. Leave it out.")
    check_fits(coding, kinds_of_layers(derived["attention"], layers), width, heads, batch_size * run.has_steps)
    run.spec = kit.EnvSpec(spaces.Box(0, 255, tuple(coding.shape), np.uint8), spaces.Discrete(1))
    agent = run.build(
        coding=coding._asdict(),
        layers=layers,
        width=width,
        heads=heads,
        levels=levels,
        num_orders=num_orders,
        sources=max(len(sources), earlier.get("sources", 1)) if "source" in families else 1,
        dropout=dropout,
        conditional=conditional,
        max_grad_norm=max_grad_norm,
        **derived,
    )
    if run.has_steps:
        dataset = _on_all_ranks(run, lambda: Dataset(sources, coding, validation_fraction, "source" in families))
        del sources
        if len(set(run.communicator.gather(fingerprint := dataset.fingerprint()))) > 1:
            raise kit.UsageError("The ranks have different images. Give all the same data: each draws its own batches.")
        run.compare_by("data", fingerprint)
        most = validation_images or max(1, _VALIDATION_SUBPIXELS // length)
        rows = {"train_bits_per_dim": dataset.training, "validation_bits_per_dim": dataset.held_out}
        scored = {key: dataset.spread_over(x, most) for key, x in rows.items() if len(x)}
    update = run.compile(agent.update)

    def begin() -> None:
        run.say(*dataset.summary())
        if run.communicator.is_root and not run.steps and os.path.lexists(run.folder / PICTURE):
            kit.set_aside(run.folder, [run.folder / PICTURE])

    def end() -> None:
        if run.communicator.is_root and num_samples:
            try:
                write_picture(run.folder / PICTURE, agent.sample(num_samples, seed=run.seed), dataset.brightest())
            except OSError as error:  # the model has yet to be saved
                run.say(f"Warning: {run.folder / PICTURE} can't be written ({error.strerror}).")

    for step in run.updates(1, log_interval=log_interval, before_first=begin, after_last=end):
        rate = base_lr() * kit.warm_up_cosine(step, warm_up_steps, run.total_steps if lrschedule == "cosine" else None)
        batch = dataset.batch(batch_size, agent.augmentations, conditional, run.rng)
        run.log(update(batch, rate, 1 - min(weight_averaging, step / (step + 9))))
        run.log({} if has_own_rate else {"lr": rate})
        if run.crossed(log_interval) or step == run.total_steps:
            run.log({key: _mean_bits(agent, images, run.communicator) for key, images in scored.items()})
    return run.model


def _usual_attention(layers: int) -> list[str]:
    return ["local", "strided"][:layers] if layers < 4 else ["strided", "local", "local", "local"]


def _refuse_unused(run: kit.Run, has_own_rate: bool) -> None:
    names = sorted(run.given.keys() & run.arguments["network_kwargs"])
    for name in names if run.arguments["network"] == "mlp" else ["network"]:
        raise kit.UsageError(f"distaug has a network of its own. Leave out {name}, and use layers, width and heads.")
    if has_own_rate:
        run.refuse(["warm_up_steps"], "scales lr, and the optimiser has its own rate. Give lr too, or leave it out.")


def _coding_of(sources: list[Source], earlier: dict[str, Any], levels: int, image_size: int | None) -> Coding:
    """`earlier` are the settings of the model from which the run starts or resumes."""
    coding = Coding.of(sources, levels, image_size) if sources else Coding(**earlier["coding"])
    if earlier and list(shape := earlier["coding"]["shape"]) != list(coding.shape):
        raise kit.UsageError(
            f"The saved model is for images of {describe(shape)}, and these come to {describe(coding.shape)}. Give "
            "it images like its own, or start a new model."
        )
    return coding


def _on_all_ranks(run: kit.Run, make: Callable[[], T]) -> T:
    """If one rank's file is refused, the others mustn't wait for it."""
    made: list[T] = []
    run.communicator.together(lambda: made.append(make()))
    return made[0]


def _mean_bits(agent: Agent, images: np.ndarray, ranks: kit.Communicator) -> float:
    own = agent.bits(images[ranks.rank :: ranks.size]).sum(dtype=np.float64)
    return float(sum(ranks.gather(own)) / len(images))

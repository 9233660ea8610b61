"""The encoder that `baselines pretrain` left, and how the networks of a run start from it."""

from typing import Any

import numpy as np

from baselines._arguments import PathLike
from baselines._entrance.spec import EnvSpec
from baselines._errors import UsageError
from baselines._networks.choice import NetworkChoice, options_in
from baselines._networks.encoders import encoder_layers
from baselines._storage.declared_sizes import check_declared_sizes
from baselines._storage.model_file import read_model
from baselines._tensor.parts import all_layers, note_new_weights
from baselines._tensor.weight_budget import uncharged_weights
from baselines.common import models

_CONVOLUTION_SETTINGS = ("filters", "kernel_size", "strides", "padding", "dilation_rate")


class PretrainedEncoder:
    """The model file of a pre-training run, or that run's folder."""

    def __init__(self, path: PathLike) -> None:
        saved = read_model(path)
        if saved["algorithm"] != "pretrain":
            advice = "It has no convolutions." if saved["algorithm"] == "distaug" else "Use load_path for it."
            raise UsageError(
                f"encoder_path takes an encoder from baselines pretrain, and {path} is a model of "
                f"{saved['algorithm']}. {advice}"
            )
        check_declared_sizes(saved)
        self.path, self.spec, self._description = path, EnvSpec.from_state(saved["env"]), saved["network"]["policy"]
        count = sum(name.startswith("encoder.") for name in saved["weights"])
        self.weights: list[np.ndarray] = [saved["weights"][f"encoder.{index}"] for index in range(count)]

    @property
    def network(self) -> str | None:
        """Its name, if that is registered."""
        name = self._description and self._description["name"]
        return name if name in models._factories else None

    @property
    def network_options(self) -> dict[str, Any]:
        """Those that don't have their default."""
        usual = options_in(NetworkChoice(self.network).description)
        return {name: x for name, x in options_in(self._description).items() if x != usual.get(name)}

    @property
    def has_floats(self) -> bool:
        return not all(image.is_bytes for image in self.spec.images())

    def check_fits(self, spec: EnvSpec, is_normalized: bool) -> None:
        """The other parts of the observations may differ."""
        if is_normalized and self.has_floats:
            raise UsageError(
                f"The encoder in {self.path} learned from raw images of floats, which normalising would change. Leave "
                "out normalize and normalize_observations."
            )
        own, others = ([image._replace(start=0) for image in side.images()] for side in (self.spec, spec))
        if own != others:
            frames = self.spec.recipe.frame_stack if self.spec.recipe else 1
            stack = f", with frame_stack={frames}" if frames > 1 else ""
            raise UsageError(
                f"The encoder in {self.path} doesn't fit this env: it learned from {_described(own)}, and the env "
                f"has {_described(others)}. Make the env as the data's was made{stack}, or pre-train on data from it, "
                "with --env so that the images have its bounds."
            )

    def copy_into(self, encoder: Any) -> None:
        """`encoder` is from `encoder_layers`. Equal shapes aren't enough: other strides would change their meaning."""
        fits = [tuple(weight.shape) for weight in encoder.weights] == [array.shape for array in self.weights]
        if fits and self.network:
            choice = NetworkChoice(self.network, options_in(self._description))
            with uncharged_weights():
                original = choice.build(self.spec.observations.shape, self.spec.images())
            fits = _convolutions(encoder) == _convolutions(encoder_layers(original))
        if not fits:
            advice = f"Leave out network and its options, to get its {self.network}" if self.network else None
            raise UsageError(
                f"The encoder in {self.path} has other convolutions than this network. "
                f"{advice or 'Pass the network that it was pre-trained with'}."
            )
        for weight, array in zip(encoder.weights, self.weights, strict=True):
            weight.assign(array)
        note_new_weights(encoder)


def _convolutions(model: Any) -> list[list[Any]]:
    layers = [layer for layer in all_layers(model) if "Conv2D" in type(layer).__name__]
    return [[getattr(layer, name, None) for name in _CONVOLUTION_SETTINGS] for layer in layers]


def _described(images: list[Any]) -> str:
    texts = [f"{'x'.join(map(str, image.shape))} images from {image.low:g} to {image.high:g}" for image in images]
    return " and ".join(texts) or "no images"

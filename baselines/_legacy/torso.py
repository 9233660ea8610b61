"""Telling which stock network a scope of variables is, and fitting it to the observations."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from baselines._errors import UsageError
from baselines._legacy.variables import (
    Shape,
    Variables,
    counted,
    dense_names,
    dense_shapes,
    is_channel_bias,
    names_in,
    numbered,
)
from baselines._storage.state_file import State

# (filters, kernel size, stride) of each convolution, and the units of the dense layer.
_CNNS = {"cnn": (((32, 8, 4), (64, 4, 2), (64, 3, 1)), 512), "cnn_small": (((8, 8, 4), (16, 4, 2)), 128)}
_IMPALA_STAGE, _IMPALA_UNITS = 5, 256
_WITH_LSTM = {"mlp": "lstm", "cnn": "cnn_lstm", "impala_cnn": "impala_cnn_lstm"}
_NORMALIZED_SYNONYMS = {"lstm": "lnlstm", "cnn_lstm": "cnn_lnlstm"}


class _Layout(NamedTuple):
    """What a network is for observations of one shape."""

    shapes: list[Shape]
    width: int
    """Of its features."""
    last_image: Shape = ()


@dataclass(frozen=True)
class FittedTorso:
    description: State
    """As in our model files."""
    names: list[str]
    layout: _Layout

    def weights(self, arrays: Mapping[str, np.ndarray]) -> list[np.ndarray]:
        options, weights = self.description["options"], []
        for name, shape in zip(self.names, self.layout.shapes, strict=True):
            weight = arrays[name].reshape(shape)
            if is_channel_bias(name) and not options["one_dim_bias"]:
                weight = weight.reshape(1, -1, 1, 1)
            if name.endswith("/fc1/w") and options["data_format"] == "NCHW":  # we flatten with the channels last
                height, width, channels = self.layout.last_image
                weight = weight.reshape(channels, height * width, -1).swapaxes(0, 1).reshape(shape)
            weights.append(weight)
        return weights


class Torso:
    """`sizes` are the options of the network `name` that the arrays show. `names` are in the order of our weights."""

    def __init__(self, variables: Variables, scope: str) -> None:
        self._variables = variables
        self._kind, self.sizes, self.names = _feed_forward_part(variables, scope)
        self.name = self._kind
        for cell in (f"{scope}/lstm", f"{scope}/lnlstm"):
            if f"{cell}/wh" in variables:
                self._add_lstm(cell)
                break

    @property
    def image_channels(self) -> int | None:
        return None if self._kind == "mlp" else self._variables.shape(self.names[0], 4)[2]

    def fit(self, input_shape: Shape, given: Mapping[str, Any]) -> FittedTorso:
        """`given` are the caller's keywords. They settle what the arrays leave open."""
        if self._kind != "mlp" and len(input_shape) != 3:
            raise UsageError(
                f"{self._variables.path} doesn't fit this env: it takes images, and the observations have the shape "
                f"{input_shape}. Use the env that it was trained on."
            )
        choices = [(options, self._layout(input_shape, options)) for options in self._possible_options(given)]
        fitting = (choice for choice in choices if not self._variables.misfit(self.names, choice[1].shapes))
        options, layout = next(fitting, choices[0])
        self._variables.check_shapes(self.names, layout.shapes)
        name, synonym = self.name, _NORMALIZED_SYNONYMS.get(self.name)
        if synonym and options["layer_norm"] and given.get("network") == synonym:
            name, options = synonym, {key: value for key, value in options.items() if key != "layer_norm"}
        return FittedTorso({"name": name, "options": options}, self.names, layout)

    def _add_lstm(self, cell: str) -> None:
        has_norm = f"{cell}/gx" in self._variables
        if self._kind not in _WITH_LSTM or self.sizes.get("num_layers") or (has_norm and self._kind == "impala_cnn"):
            self._variables.refuse(f"it has {cell} after the network {self._kind}")
        own = {"depths": self.sizes["depths"]} if self._kind == "impala_cnn" else {"layer_norm": has_norm}
        self.name, self.sizes = _WITH_LSTM[self._kind], {"nlstm": self._variables.shape(f"{cell}/wh", 2)[0], **own}
        self.names += names_in([cell], "wx", "wh", "b", *(("gx", "gh", "gc", "bx", "bh", "bc") if has_norm else ()))

    def _possible_options(self, given: Mapping[str, Any]) -> list[State]:
        """The likeliest first."""
        if self.name == "mlp":
            unused_width = {"num_hidden": given.get("num_hidden", 64)}  # without layers, any is right
            return [unused_width | self.sizes | {"activation": given.get("activation", "tanh")}]
        if self._kind == "conv_only":
            return [{"convs": self._convs(given.get("convs"))}]
        if self._kind not in _CNNS:
            return [dict(self.sizes)]
        pads = sorted(("VALID", "SAME"), key=lambda pad: pad != given.get("pad"))
        formats = sorted(("NHWC", "NCHW"), key=lambda data_format: data_format != given.get("data_format"))
        bias = {"one_dim_bias": given.get("one_dim_bias", False)}
        return [
            self.sizes | {"pad": pad, "data_format": data_format} | bias
            for pad, data_format in itertools.product(pads, formats)
        ]

    def _convs(self, given: Any) -> list[list[int]]:
        """The arrays show filters and kernel sizes, but no strides."""
        shapes = [self._variables.shape(name, 4) for name in self.names[::2]]
        convs = _CNNS["cnn"][0] if given is None else given
        if [conv[1] for conv in convs] != [shape[0] for shape in shapes]:
            pattern = ",".join(f"[{shape[3]},{shape[0]},STRIDE]" for shape in shapes)
            raise UsageError(f"{self._variables.path} doesn't hold its strides. Give them: convs=[{pattern}].")
        return [[shape[3], shape[0], conv[2]] for shape, conv in zip(shapes, convs, strict=True)]

    def _layout(self, input_shape: Shape, options: State) -> _Layout:
        if self._kind == "mlp":
            widths = [math.prod(input_shape), *[options.get("num_hidden", 0)] * options.get("num_layers", 0)]
            layout = _Layout(dense_shapes(widths, options["layer_norm"]), widths[-1])
        else:
            layout = _image_layout(self._kind, input_shape, options)
        if "nlstm" not in options:
            return layout
        units = options["nlstm"]
        norms = [(4 * units,), (4 * units,), (units,)] * 2 if options.get("layer_norm") else []
        cell = [(layout.width, 4 * units), (units, 4 * units), (4 * units,), *norms]
        return _Layout([*layout.shapes, *cell], units, layout.last_image)


def _feed_forward_part(variables: Variables, scope: str) -> tuple[str, State, list[str]]:
    """Its kind, sizes and variables. A scope with no layers is an mlp of none."""
    if convs := variables.series(counted(f"{scope}/c", 1), "w"):
        filters = [variables.shape(f"{conv}/w", 4)[3] for conv in convs]
        kinds = [kind for kind, (stock, _) in _CNNS.items() if filters == [conv[0] for conv in stock]]
        if not kinds:
            variables.refuse(f"its convolutions have {filters} filters")
        return kinds[0], {}, names_in([*convs, f"{scope}/fc1"], "w", "b")
    if convs := variables.series(numbered(f"{scope}/convnet/Conv"), "weights"):
        return "conv_only", {}, names_in(convs, "weights", "biases")
    if layers := variables.series(counted(f"{scope}/layer_"), "kernel"):
        if len(layers) == 1 or len(layers) % _IMPALA_STAGE != 1:
            variables.refuse(f"it has {len(layers)} layers like those of impala_cnn")
        depths = [variables.shape(f"{layer}/kernel", 4)[3] for layer in layers[:-1:_IMPALA_STAGE]]
        return "impala_cnn", {"depths": depths}, names_in(layers, "kernel", "bias")

    layers = variables.series(counted(f"{scope}/mlp_fc"), "w")
    norms = variables.series(numbered(f"{scope}/LayerNorm"), "gamma")
    if len(norms) not in (0, len(layers)):
        variables.refuse(f"it has {len(layers)} layers and {len(norms)} layer normalisations")
    sizes = {"num_layers": len(layers), **common_width(variables, names_in(layers, "w")), "layer_norm": bool(norms)}
    return "mlp", sizes, dense_names(layers, ("w", "b"), norms)


def common_width(variables: Variables, kernels: list[str]) -> State:
    """The option num_hidden of an mlp, if it has layers."""
    widths = [variables.shape(kernel, 2)[1] for kernel in kernels]
    if len(set(widths)) > 1:
        variables.refuse(f"its layers have the different widths {widths}")
    return {"num_hidden": widths[0]} if widths else {}


def _image_layout(kind: str, image: Shape, options: State) -> _Layout:
    convs: Any
    if kind == "conv_only":
        convs, units = options["convs"], None
    elif kind == "impala_cnn":  # a stage's pooling shrinks the image as a stride would
        convs = [(depth, 3, 1 if index else 2) for depth in options["depths"] for index in range(_IMPALA_STAGE)]
        units = _IMPALA_UNITS
    else:
        convs, units = _CNNS[kind]
    *sides, channels = (*image[1:], image[0]) if options.get("data_format") == "NCHW" else image
    shapes: list[Shape] = []
    for filters, kernel, stride in convs:
        shapes += [(kernel, kernel, channels, filters), (filters,)]
        margin = kernel - 1 if options.get("pad") == "VALID" else 0
        sides, channels = [max(0, math.ceil((side - margin) / stride)) for side in sides], filters
    widths = [math.prod(sides) * channels, *([units] if units else [])]
    return _Layout([*shapes, *dense_shapes(widths)], widths[-1], (*sides, channels))

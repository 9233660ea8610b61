"""The stock networks, and the registry that gives networks a name.

A factory takes options and returns a function from observations to features. That function is called once on
a `keras.Input` for each copy of the network, and makes new layers each time. For a recurrent network it returns
the features and the Keras RNN cell that follows them.
"""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, cast

from baselines._arguments import Count, Natural, checked, options_of
from baselines._envs.images import Image
from baselines._errors import UsageError, suggest
from baselines._tensor import activations
from baselines._tensor.backend import keras
from baselines._tensor.layers import ChannelBias, orthogonal_dense
from baselines._tensor.recurrent import LstmCell
from baselines._tensor.weight_budget import expect_layers

__all__ = [
    "build_impala_cnn",
    "cnn",
    "cnn_grid",
    "cnn_lnlstm",
    "cnn_lstm",
    "cnn_small",
    "conv_only",
    "get_network_builder",
    "impala_cnn",
    "impala_cnn_lstm",
    "ln_mlp",
    "lnlstm",
    "lstm",
    "mlp",
    "nature_cnn",
    "pixel_cnn",
    "register",
    "simba",
]

_Network: TypeAlias = Callable[[Any], Any]
_Factory = TypeVar("_Factory", bound=Callable[..., Any])
_Padding: TypeAlias = Literal["VALID", "SAME"]
_Layout: TypeAlias = Literal["NHWC", "NCHW"]

_NATURE_CONVS = ((32, 8, 4), (64, 4, 2), (64, 3, 1))
_HIDDEN_GAIN = math.sqrt(2)
_LARGEST_MAP = 12
_factories: dict[str, Callable[..., Any]] = {}


def register(name: str) -> Callable[[_Factory], _Factory]:
    """A decorator that makes a factory available as `network=name`, with its options as keywords or flags."""

    def add(factory: _Factory) -> _Factory:
        @functools.wraps(factory)
        def traceable(*args: Any, **kwargs: Any) -> Any:
            network = factory(*args, **kwargs)
            if inspect.isfunction(network):  # so that a model saves `mlp(num_hidden=32)` by name too
                positional = dict(zip(inspect.signature(factory).parameters, args, strict=False))
                vars(network).setdefault("_origin", (name, {**positional, **kwargs}))
            return network

        _factories[name] = traceable
        return cast(_Factory, traceable)

    return add


def get_network_builder(name: str | Callable[..., Any]) -> Callable[..., Any]:
    """The factory that is registered under `name`. A callable is returned as it is."""
    if callable(name):
        return name
    if name not in _factories:
        raise UsageError(f"There is no network {name!r}. {suggest(name, _factories)}")
    return _factories[name]


@register("mlp")
@checked
def mlp(
    num_layers: Natural = 2,
    num_hidden: Count = 64,
    activation: str | Callable[[Any], Any] | None = "tanh",
    layer_norm: bool = False,
    critic_hidden: Count | None = None,
) -> _Network:
    """Fully connected layers.

    Args:
        num_layers: Hidden layers.
        num_hidden: Units in each.
        activation: A name such as relu or tf.nn.relu, or in Python any function of tensors.
        layer_norm: Whether to normalise each layer before its activation.
        critic_hidden: Units in each layer of a critic, if not num_hidden.
    """
    activation = activations.by_name(activation or "linear")

    def network(observations: Any) -> Any:
        hidden = keras.layers.Flatten()(observations)
        units = critic_hidden if critic_hidden and _is_for_critic(observations) else num_hidden
        expect_layers([hidden.shape[-1], *[units] * num_layers])
        for _ in range(num_layers):
            hidden = orthogonal_dense(units, _HIDDEN_GAIN)(hidden)
            if layer_norm:
                hidden = keras.layers.LayerNormalization(epsilon=1e-12)(hidden)
            hidden = keras.layers.Activation(activation)(hidden)
        return hidden

    return network


@register("ln_mlp")
@checked
def ln_mlp(num_layers: Count = 3, num_hidden: Count = 256) -> _Network:
    """A normalised tanh layer, which copes with observations of any scale, and then ELU layers.

    Args:
        num_layers: Hidden layers, the first included.
        num_hidden: Units in each.
    """

    def network(observations: Any) -> Any:
        hidden = keras.layers.Flatten()(observations)
        expect_layers([hidden.shape[-1], *[num_hidden] * num_layers])
        hidden = keras.layers.Dense(num_hidden)(hidden)
        hidden = keras.layers.Activation("tanh")(keras.layers.LayerNormalization(epsilon=1e-5)(hidden))
        for _ in range(num_layers - 1):
            hidden = keras.layers.Dense(num_hidden, "elu")(hidden)
        return hidden

    return network


@register("simba")
@checked
def simba(
    num_blocks: Count = 1,
    num_hidden: Count = 128,
    critic_blocks: Count | None = None,
    critic_hidden: Count | None = None,
) -> _Network:
    """Residual blocks with layer normalisation, which gain from size where an mlp doesn't (Lee et al., 2024).

    A run that has it normalises its observations, and has a weight_decay of 0.01.

    Args:
        num_blocks: Residual blocks.
        num_hidden: Units between the blocks. Inside, a block has four times as many.
        critic_blocks: Those of a critic. By default twice num_blocks.
        critic_hidden: Those of a critic. By default twice num_hidden.
    """

    def network(observations: Any) -> Any:
        blocks, units = num_blocks, num_hidden
        if _is_for_critic(observations):
            blocks, units = critic_blocks or 2 * blocks, critic_hidden or 2 * units
        hidden = keras.layers.Flatten()(observations)
        expect_layers([hidden.shape[-1], units, *[4 * units, units] * blocks])
        hidden = orthogonal_dense(units, 1)(hidden)
        for _ in range(blocks):
            inner = keras.layers.LayerNormalization(epsilon=1e-6)(hidden)
            inner = keras.layers.Activation("relu")(
                keras.layers.Dense(4 * units, kernel_initializer="he_normal")(inner)
            )
            hidden = keras.layers.Add()([hidden, keras.layers.Dense(units, kernel_initializer="he_normal")(inner)])
        return keras.layers.LayerNormalization(epsilon=1e-6)(hidden)

    return network


def nature_cnn(
    unscaled_images: Any,
    pad: _Padding = "VALID",
    data_format: _Layout = "NHWC",
    one_dim_bias: bool = False,
    layer_norm: bool = False,
) -> Any:
    """Features from the network of Mnih et al. (2015). Pixels that aren't the observation's run from 0 to 255."""
    return _conv_then_dense(unscaled_images, _NATURE_CONVS, 512, pad, data_format, one_dim_bias, layer_norm)


@register("cnn")
@checked
def cnn(
    pad: _Padding = "VALID", data_format: _Layout = "NHWC", one_dim_bias: bool = False, layer_norm: bool = False
) -> _Network:
    """Three convolutions and a dense layer of 512 units (Mnih et al., 2015).

    Args:
        pad: SAME pads the images, which those under 36 pixels a side need.
        data_format: NCHW for channels first, where the observations' shape doesn't show that.
        one_dim_bias: Whether a convolution's bias has the shape (n,) rather than (1, n, 1, 1).
        layer_norm: Whether to normalise each layer before its activation, a convolution over its channels.
    """
    return lambda images: nature_cnn(images, pad, data_format, one_dim_bias, layer_norm)


@register("cnn_small")
@checked
def cnn_small(
    pad: _Padding = "VALID", data_format: _Layout = "NHWC", one_dim_bias: bool = False, layer_norm: bool = False
) -> _Network:
    """Two narrow convolutions and a dense layer of 128 units. The options are those of `cnn`."""
    convs = (8, 8, 4), (16, 4, 2)
    return lambda images: _conv_then_dense(images, convs, 128, pad, data_format, one_dim_bias, layer_norm)


@register("ppo1_cnn_small")
@checked
def ppo1_cnn_small(pad: _Padding = "VALID", data_format: _Layout = "NHWC", layer_norm: bool = False) -> _Network:
    """Two convolutions and a dense layer of 256 units (Mnih et al., 2013). The options are those of `cnn`."""
    return lambda images: _conv_then_dense(images, ((16, 8, 4), (32, 4, 2)), 256, pad, data_format, False, layer_norm)


@register("cnn_grid")
@checked
def cnn_grid(filters: Count = 16, units: Count = 128, layer_norm: bool = False) -> _Network:
    """One 3x3 convolution and a dense layer, for boards and grids of a few cells a side.

    Args:
        filters: Channels of the convolution.
        units: Units of the dense layer.
        layer_norm: Whether to normalise the dense layer too.
    """

    def network(images: Any) -> Any:
        hidden = _scaled(images)
        kernel = [min(3, side) for side in hidden.shape[1:3]]
        expect_layers([hidden.shape[-1], filters], [math.prod(kernel)])
        hidden = keras.layers.Conv2D(filters, kernel, data_format="channels_last")(hidden)
        # A grid's codes often fill only a sliver of their declared range, such as 0 to 10 of a byte.
        hidden = keras.layers.LayerNormalization(epsilon=1e-8)(keras.layers.Flatten("channels_last")(hidden))
        return _relu_layer(functools.partial(orthogonal_dense, units, _HIDDEN_GAIN), _relu(hidden), layer_norm)

    return network


@register("pixel_cnn")
@checked
def pixel_cnn(
    channels: Count = 32,
    strides: Sequence[Count] | None = None,
    features: Count = 50,
    num_layers: Natural = 2,
    num_hidden: Count = 256,
) -> Callable[..., Any]:
    """3x3 convolutions, a few normalised features, and ReLU layers (Yarats et al., 2021, arXiv:2004.13649).

    Args:
        channels: Those of each convolution.
        strides: One for each convolution. By default they are 2 until an image has at most 12 pixels a side, and the
            last is 1. For 84 pixels that is [2,2,2,1].
        features: Of each image. A critic's action, and the other parts of an observation, join them.
        num_layers: Hidden layers after that.
        num_hidden: Units in each.
    """

    def features_of(images: Any) -> Any:
        hidden = _scaled(images)
        halvings = max(0, math.ceil(math.log2(max(hidden.shape[1:3]) / _LARGEST_MAP)))
        own = strides or [*([2] * halvings or [1]), 1]
        expect_layers([hidden.shape[-1], *[channels] * len(own)], [9] * len(own))
        for stride in own:
            start = keras.initializers.Orthogonal(_HIDDEN_GAIN)
            hidden = keras.layers.Conv2D(
                channels, 3, stride, "same", "channels_last", activation="relu", kernel_initializer=start
            )(hidden)
        hidden = orthogonal_dense(features, 1)(keras.layers.Flatten("channels_last")(hidden))
        return keras.layers.Activation("tanh")(keras.layers.LayerNormalization(epsilon=1e-5)(hidden))

    def network(images: Any, others: Sequence[Any] = ()) -> Any:
        parts = [*map(features_of, images if isinstance(images, list) else [images]), *others]
        return mlp(num_layers, num_hidden, "relu")(keras.ops.concatenate(parts, axis=1) if parts[1:] else parts[0])

    return network


@register("conv_only")
@checked
def conv_only(convs: Sequence[Sequence[Count]] = _NATURE_CONVS, layer_norm: bool = False) -> _Network:
    """Padded convolutions with no dense layer.

    Args:
        convs: (filters, kernel size, stride) for each convolution.
        layer_norm: As for cnn.
    """
    if any(len(conv) != 3 for conv in convs):
        raise UsageError(f"convs is {convs}. Give (filters, kernel size, stride) for each, as in [[32,8,4]].")

    def network(images: Any) -> Any:
        hidden = _scaled(images)
        expect_layers([hidden.shape[-1], *(conv[0] for conv in convs)], [conv[1] ** 2 for conv in convs])
        for filters, kernel, stride in convs:
            conv = functools.partial(keras.layers.Conv2D, filters, kernel, stride, "same", "channels_last")
            hidden = _relu_layer(conv, hidden, layer_norm)
        return hidden

    return network


def build_impala_cnn(
    unscaled_images: Any, depths: Sequence[int] = (16, 32, 32), emb_size: int = 256, layer_norm: bool = False
) -> Any:
    """Features from the residual network of Espeholt et al. (2018), for pixels as `nature_cnn` takes them."""

    def conv(images: Any, depth: int) -> Any:
        return keras.layers.Conv2D(depth, 3, padding="same", data_format="channels_last")(images)

    def relu(images: Any) -> Any:
        return _relu(images, layer_norm)

    hidden = _scaled(unscaled_images)
    expect_layers([hidden.shape[-1], *(depth for depth in depths for _ in range(5))], [9] * 5 * len(depths))
    for depth in depths:
        hidden = keras.layers.MaxPooling2D(3, 2, "same", "channels_last")(conv(hidden, depth))
        for _ in range(2):
            hidden = hidden + conv(relu(conv(relu(hidden), depth)), depth)
    flat = keras.layers.Flatten("channels_last")(relu(hidden))
    return _relu_layer(functools.partial(keras.layers.Dense, emb_size), flat, layer_norm)


@register("impala_cnn")
@checked
def impala_cnn(depths: Sequence[Count] = (16, 32, 32), layer_norm: bool = False) -> _Network:
    """A residual network and a dense layer of 256 units (Espeholt et al., 2018).

    Args:
        depths: Channels in each stage. A stage halves the image's height and width.
        layer_norm: As for cnn.
    """
    return lambda images: build_impala_cnn(images, depths, layer_norm=layer_norm)


@register("lstm")
@checked
def lstm(nlstm: Count = 128, layer_norm: bool = False) -> _Network:
    """An LSTM on the flattened observation.

    Args:
        nlstm: Units of the LSTM.
        layer_norm: Whether to normalise its two products and its memory.
    """
    return lambda observations: (observations, LstmCell(nlstm, layer_norm))


@register("lnlstm")
@checked
def lnlstm(nlstm: Count = 128) -> _Network:
    """`lstm` with layer normalisation.

    Args:
        nlstm: Units of the LSTM.
    """
    return lambda observations: (observations, LstmCell(nlstm, layer_norm=True))


@register("cnn_lstm")
@checked
def cnn_lstm(
    nlstm: Count = 128,
    layer_norm: bool = False,
    conv_fn: Callable[..., Any] = nature_cnn,
    pad: _Padding = "VALID",
    data_format: _Layout = "NHWC",
    one_dim_bias: bool = False,
) -> _Network:
    """A convolutional network and an LSTM.

    Args:
        nlstm: Units of the LSTM.
        layer_norm: Whether to normalise its two products and its memory.
        conv_fn: A function from pixels to features. It gets those of the next options that are changed.
        pad: As for cnn.
        data_format: As for cnn.
        one_dim_bias: As for cnn.
    """
    settings = {"pad": pad, "data_format": data_format, "one_dim_bias": one_dim_bias}
    changed = {name: value for name, value in settings.items() if value != options_of(cnn)[name].default}
    return lambda images: (conv_fn(images, **changed), LstmCell(nlstm, layer_norm))


@register("cnn_lnlstm")
@checked
def cnn_lnlstm(
    nlstm: Count = 128, pad: _Padding = "VALID", data_format: _Layout = "NHWC", one_dim_bias: bool = False
) -> _Network:
    """`cnn_lstm` with layer normalisation, and with its other options."""
    return lambda images: (nature_cnn(images, pad, data_format, one_dim_bias), LstmCell(nlstm, layer_norm=True))


@register("impala_cnn_lstm")
@checked
def impala_cnn_lstm(nlstm: Count = 256, depths: Sequence[Count] = (16, 32, 32)) -> _Network:
    """`impala_cnn` and an LSTM.

    Args:
        nlstm: Units of the LSTM.
        depths: As for impala_cnn.
    """
    return lambda images: (build_impala_cnn(images, depths), LstmCell(nlstm))


def _is_for_critic(observations: Any) -> bool:
    """`NetworkChoice` notes that on the tensor."""
    return getattr(observations, "_is_for_critic", False)


def _scaled(images: Any, data_format: str = "NHWC") -> Any:
    """From 0 to 1, and with the channels last. `NetworkChoice` notes on an observation's tensor what it holds."""
    if len(images.shape) != 4:
        raise UsageError(
            "A convolutional network needs images of height x width x channels, but the observations have shape "
            f"{tuple(images.shape[1:])}. Use the network mlp, or give the images a channel axis. If make_vec_env has "
            "flattened a Dict with images, pass it flatten_dict_observations=None."
        )
    image = getattr(images, "_image", Image(images.shape[1:]))
    gain = 1 / (image.high - image.low)
    scaled = keras.layers.Rescaling(gain, 0.0 - gain * image.low)(images)
    if image.has_channels_first or data_format == "NCHW":  # CPUs only convolve with the channels last
        return keras.layers.Permute((2, 3, 1))(scaled)
    return scaled


def _relu(hidden: Any, layer_norm: bool = False) -> Any:
    # A blank patch has no variance, so a smaller epsilon would blow up its gradient.
    return keras.layers.Activation("relu")(
        keras.layers.LayerNormalization(epsilon=1e-5)(hidden) if layer_norm else hidden
    )


def _relu_layer(make: Callable[..., Any], inputs: Any, layer_norm: bool) -> Any:
    return _relu(make()(inputs), layer_norm) if layer_norm else make(activation="relu")(inputs)


def _conv_then_dense(
    images: Any,
    convs: Sequence[Sequence[int]],
    units: int,
    pad: str,
    data_format: str,
    one_dim_bias: bool,
    layer_norm: bool,
) -> Any:
    hidden = _scaled(images, data_format)
    for filters, kernel, stride in convs:
        if pad == "VALID" and min(hidden.shape[1:3]) < kernel:
            raise UsageError(
                f"Images of shape {tuple(images.shape[1:])} are too small for this network. Set pad to SAME, or "
                "use the network cnn_grid."
            )
        orthogonal = keras.initializers.Orthogonal(_HIDDEN_GAIN)
        convolve = keras.layers.Conv2D(
            filters, kernel, stride, pad.lower(), "channels_last", use_bias=False, kernel_initializer=orthogonal
        )
        hidden = _relu(ChannelBias(one_dim_bias)(convolve(hidden)), layer_norm)
    flat = keras.layers.Flatten("channels_last")(hidden)
    return _relu_layer(functools.partial(orthogonal_dense, units, _HIDDEN_GAIN), flat, layer_norm)

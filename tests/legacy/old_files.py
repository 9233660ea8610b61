"""Files as OpenAI Baselines wrote them, and what its networks computed from them, in plain NumPy."""

import math

import joblib
import numpy as np

CONVS = {"cnn": [(32, 8, 4), (64, 4, 2), (64, 3, 1)], "cnn_small": [(8, 8, 4), (16, 4, 2)]}
ACTIVATIONS = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0)}
relu = ACTIVATIONS["relu"]


def windows(images, size, stride, pad, filler=0.0):
    """[row, y, x, channel, dy, dx]"""
    if pad == "SAME":
        extra = [max((math.ceil(side / stride) - 1) * stride + size - side, 0) for side in images.shape[1:3]]
        images = np.pad(images, [(0, 0), *((n // 2, n - n // 2) for n in extra), (0, 0)], constant_values=filler)
    return np.lib.stride_tricks.sliding_window_view(images, (size, size), (1, 2))[:, ::stride, ::stride]


def flat(x):
    return x.reshape(len(x), -1)


def suffix(index):
    return f"_{index}" if index else ""


class Graph:
    """Runs layers on a batch. As in TensorFlow 1, a variable is made at its first use, here at random."""

    def __init__(self, seed=0):
        self.variables, self.rng, self.state = {}, np.random.default_rng(seed), None

    def save(self, path="old", **how):
        joblib.dump({f"{name}:0": value for name, value in self.variables.items()}, path, **how)
        return path

    def get(self, name, *shape, scale=0.3, mean=0.0):
        if name not in self.variables:
            self.variables[name] = np.float32(self.rng.normal(mean, scale, shape))
        return np.float64(self.variables[name])

    def dense(self, scope, x, units, leaves=("w", "b")):
        kernel = self.get(f"{scope}/{leaves[0]}", x.shape[1], units, scale=x.shape[1] ** -0.5)
        return x @ kernel + self.get(f"{scope}/{leaves[1]}", units)

    def norm(self, gain, shift, x, epsilon):
        standard = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + epsilon)
        return self.get(shift, x.shape[1]) + standard * self.get(gain, x.shape[1], mean=1)

    def layer_norm(self, scope, index, x):
        return self.norm(f"{scope}/LayerNorm{suffix(index)}/gamma", f"{scope}/LayerNorm{suffix(index)}/beta", x, 1e-12)

    def conv(self, scope, x, filters, size, stride, pad, leaves, bias_shape=None):
        channels = x.shape[3]
        kernel = self.get(f"{scope}/{leaves[0]}", size, size, channels, filters, scale=1 / size / channels**0.5)
        bias = self.get(f"{scope}/{leaves[1]}", *(bias_shape or [filters]), scale=0.1)
        return np.tensordot(windows(x, size, stride, pad), kernel, ((4, 5, 3), (0, 1, 2))) + bias.ravel()

    def mlp(self, scope, x, num_layers=2, num_hidden=8, activation="tanh", layer_norm=False):
        x = flat(x)
        for index in range(num_layers):
            x = self.dense(f"{scope}/mlp_fc{index}", x, num_hidden)
            x = ACTIVATIONS[activation](self.layer_norm(scope, index, x) if layer_norm else x)
        return x

    def cnn(self, scope, x, kind="cnn", pad="VALID", data_format="NHWC", one_dim_bias=False):
        x = (x.transpose(0, 2, 3, 1) if data_format == "NCHW" else x) / 255
        for index, (filters, size, stride) in enumerate(CONVS[kind], 1):
            bias_shape = None if one_dim_bias else (1, filters, 1, 1)
            x = relu(self.conv(f"{scope}/c{index}", x, filters, size, stride, pad, "wb", bias_shape))
        x = x.transpose(0, 3, 1, 2) if data_format == "NCHW" else x
        return relu(self.dense(f"{scope}/fc1", flat(x), 512 if kind == "cnn" else 128))

    def cnn_small(self, scope, x, **options):
        return self.cnn(scope, x, "cnn_small", **options)

    def conv_only(self, scope, x, convs=CONVS["cnn"]):
        x = x / 255
        for index, conv in enumerate(convs):
            x = relu(self.conv(f"{scope}/convnet/Conv{suffix(index)}", x, *conv, "SAME", ("weights", "biases")))
        return flat(x)

    def impala_cnn(self, scope, x, depths=(3, 2)):
        names, x = (f"{scope}/layer_{index}" for index in range(99)), x / 255

        def conv(x, depth):
            return self.conv(next(names), x, depth, 3, 1, "SAME", ("kernel", "bias"))

        for depth in depths:
            x = windows(conv(x, depth), 3, 2, "SAME", -np.inf).max((4, 5))
            for _ in range(2):
                x = x + conv(relu(conv(relu(x), depth)), depth)
        return relu(self.dense(next(names), relu(flat(x)), 256, ("kernel", "bias")))

    def lstm(self, scope, x, nlstm=5, layer_norm=False):
        """One step, from the state that the previous call left."""
        x, cell = flat(x), f"{scope}/{'lnlstm' if layer_norm else 'lstm'}"
        memory, output = np.hsplit(np.zeros((len(x), 2 * nlstm)) if self.state is None else self.state, 2)

        def norm(letter, x):
            return self.norm(f"{cell}/g{letter}", f"{cell}/b{letter}", x, 1e-5) if layer_norm else x

        gates = norm("x", x @ self.get(f"{cell}/wx", x.shape[1], 4 * nlstm, scale=x.shape[1] ** -0.5))
        gates += norm("h", output @ self.get(f"{cell}/wh", nlstm, 4 * nlstm)) + self.get(f"{cell}/b", 4 * nlstm)
        admit, keep, emit = np.hsplit(1 / (1 + np.exp(-gates[:, : 3 * nlstm])), 3)
        memory = keep * memory + admit * np.tanh(gates[:, 3 * nlstm :])
        output = emit * np.tanh(norm("c", memory))
        self.state = np.hstack([memory, output])
        return output

    def cnn_lstm(self, scope, x, **options):
        return self.lstm(scope, self.cnn(scope, x), **options)

    def impala_cnn_lstm(self, scope, x):
        return self.lstm(scope, self.impala_cnn(scope, x, depths=[2]))

    def actor_critic(self, alg, x, outputs, network="mlp", value_network=None, is_gaussian=False, **options):
        """Logits or means, and values. `value_network` is None, "copy", or the options of an mlp."""
        scope = f"{alg}_model"
        features = value_features = getattr(self, network)(f"{scope}/pi", x, **options)
        if value_network == "copy":
            value_features = getattr(self, network)(f"{scope}/vf", x, **options)
        elif value_network:
            value_features = self.mlp(f"{scope}/vf", x, **value_network)
        logits = features if features.shape[1] == outputs else self.dense(f"{scope}/pi", features, outputs)
        if is_gaussian:
            self.get(f"{scope}/pi/logstd", 1, outputs)
        if alg == "acer":
            return logits, self.dense(f"{scope}/q", value_features, outputs)
        return logits, self.dense(f"{scope}/vf", value_features, 1)[:, 0]

    def q_values(self, x, actions, network="mlp", hiddens=(6,), dueling=True, stream_norm=False, **options):
        """Of the network, and of its target."""

        def stream(scope, x, outputs):
            for index, units in enumerate(hiddens):
                x = self.dense(f"{scope}/fully_connected{suffix(index)}", x, units, ("weights", "biases"))
                x = relu(self.layer_norm(scope, index, x) if stream_norm else x)
            return self.dense(f"{scope}/fully_connected{suffix(len(hiddens))}", x, outputs, ("weights", "biases"))

        def q_func(scope):
            features = getattr(self, network)(scope, x, **options)
            scores = stream(f"{scope}/action_value", features, actions)
            if not dueling:
                return scores
            return stream(f"{scope}/state_value", features, 1) + scores - scores.mean(1, keepdims=True)

        self.variables["deepq/eps"] = np.float32(0.25)
        return q_func("deepq/q_func"), q_func("deepq/target_q_func")

    def her(self, scope, o, g, actions, max_u=1.0, layers=2, hidden=7):
        """Actions and their values. `scope` is main or target."""

        def standard(scope, x):
            if f"{scope}/mean" not in self.variables:
                seen = np.float32(self.rng.normal(0.5, 0.2, (40, x.shape[1])))
                figures = {"sum": seen.sum(0), "sumsq": (seen**2).sum(0), "count": np.float32([40])}
                figures |= {"mean": seen.mean(0), "std": seen.std(0)}
                self.variables |= {f"{scope}/{name}": value for name, value in figures.items()}
            return np.clip((np.clip(x, -200, 200) - self.get(f"{scope}/mean")) / self.get(f"{scope}/std"), -5, 5)

        def network(name, x, outputs):
            for index in range(layers):
                x = relu(self.dense(f"ddpg/{scope}/{name}/_{index}", x, hidden, ("kernel", "bias")))
            return self.dense(f"ddpg/{scope}/{name}/_{layers}", x, outputs, ("kernel", "bias"))

        inputs = np.hstack([standard("ddpg/o_stats", o), standard("ddpg/g_stats", g)])
        u = max_u * np.tanh(network("pi", inputs, actions))
        return u, network("Q", np.hstack([inputs, u / max_u]), 1)

    def normalized(self, x, ret=True):
        """By VecNormalize, whose `std` is the variance."""
        mean, variance = self.rng.normal(size=x.shape[1:]), self.rng.uniform(0.01, 4, x.shape[1:])
        self.variables |= {"ob_rms/mean": mean, "ob_rms/std": variance, "ob_rms/count": np.float64(1000)}
        if ret:
            self.variables |= {f"ret_rms/{name}": np.float64(x) for name, x in [("mean", 1), ("std", 9), ("count", 99)]}
        return np.clip((x - mean) / np.sqrt(variance + 1e-8), -10, 10)


def cartpole_file(alg="ppo2", path="old", **options):
    graph = Graph()
    graph.actor_critic(alg, np.zeros((1, 4)), 2, **options)
    graph.save(path)
    return graph


def scores(model, obs, state=None):
    """Our policy's logits or means, and its values, for raw observations."""
    found = model.policy.evaluate(model.spec.encode_raw(obs)[0], state=state)
    return found.outputs, found.values


def assert_close(actual, expected, tolerance=1e-5):
    for found, wanted in zip(actual, expected, strict=True):
        np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance)

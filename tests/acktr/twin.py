"""ACKTR in float64, with loops for the patches and whole Kronecker products, for a Gaussian policy.

The network is a convolution or a dense layer, then a dense layer, both with tanh. Both heads sit on it.
"""

import math

import numpy as np

from tests.acktr.updates import SETTINGS


def whole(images):
    return images.reshape(len(images), 1, -1)


def windows(images, size, stride, is_padded, dilation=1):
    """[sample, position, row x column x channel]"""
    spans = [(side - 1) * dilation + 1 for side in size]
    if is_padded:
        lacks = [(math.ceil(n / stride) - 1) * stride + s - n for n, s in zip(images.shape[1:3], spans, strict=True)]
        images = np.pad(images, [(0, 0), *((lack // 2, lack - lack // 2) for lack in lacks), (0, 0)])
    found = [
        images[:, top : top + spans[0] : dilation, left : left + spans[1] : dilation].reshape(len(images), -1)
        for top in range(0, images.shape[1] - spans[0] + 1, stride)
        for left in range(0, images.shape[2] - spans[1] + 1, stride)
    ]
    return np.stack(found, axis=1)


def mean_outer(vectors):
    return np.mean([np.outer(vector, vector) for vector in vectors.reshape(-1, vectors.shape[-1])], axis=0)


def gradients_and_factors(weights, patches, batch, noise):
    w1, b1, w2, b2, w_pi, b_pi, logstd, w_v, b_v = weights
    rows = len(patches)
    first = np.tanh(patches @ w1.reshape(-1, w1.shape[-1]) + b1.ravel())
    second = np.tanh(whole(first) @ w2 + b2)
    means, values = (second @ w_pi + b_pi)[:, 0], (second @ w_v + b_v)[:, 0, 0]
    standard = (batch.samples - means) / np.exp(logstd)

    def backward(by_logp, by_value):
        """(inputs or None, each sample's gradient at the outputs) for each variable."""
        d_pi, d_v = whole(by_logp * standard / np.exp(logstd)), by_value[:, None, None]
        d2 = (d_pi @ w_pi.T + d_v @ w_v.T) * (1 - second**2)
        d1 = (d2 @ w2.T).reshape(first.shape) * (1 - first**2)
        d_logstd = whole(by_logp * (standard**2 - 1))
        inputs = [patches, None, whole(first), None, second, None, None, second, None]
        return zip(inputs, [d1, d1, d2, d2, d_pi, d_pi, d_logstd, d_v, d_v], strict=True)

    advantages = (batch.returns - batch.old_values)[:, None]
    gradients = [
        delta.sum((0, 1)) / rows if x is None else np.einsum("bsi,bso->io", x, delta) / rows
        for x, delta in backward(-advantages, 2 * SETTINGS["vf_coef"] * (values - batch.returns))
    ]
    gradients[6] -= SETTINGS["ent_coef"]
    factors = [
        (np.eye(1), mean_outer(delta.sum(1)))
        if x is None
        else (mean_outer(x) / x.shape[1], x.shape[1] ** 2 * mean_outer(delta))
        for x, delta in backward(1.0, 2 * SETTINGS["vf_fisher_coef"] * noise.astype(float))
    ]
    return [gradient.ravel() for gradient in gradients], factors


def steps(weights, patches_of, batches, lr, kl_clip):
    """The change of the flat weights at each update."""
    weights, history, factors = [weight.astype(float) for weight in weights], [], None
    cold_velocity = velocity = 0
    for update, (batch, noise) in enumerate(batches, 1):
        gradients, estimates = gradients_and_factors(weights, patches_of(batch.obs.astype(float)), batch, noise)
        gradient, change = np.concatenate(gradients), 0
        if update <= 11:
            cold_velocity = 0.9 * cold_velocity + gradient * min(1, 0.5 / np.linalg.norm(gradient))
            change -= lr * cold_velocity
        if update <= 10:
            history.append(estimates)
            factors = [
                [np.mean(side, axis=0) for side in zip(*pairs, strict=True)] for pairs in zip(*history, strict=True)
            ]
        else:
            damped = [np.kron(a, g) + 0.01 * np.eye(len(a) * len(g)) for a, g in factors]
            natural = np.concatenate(list(map(np.linalg.solve, damped, gradients)))
            if kl_clip is not None:
                natural *= min(1, math.sqrt(kl_clip / (lr**2 * natural @ gradient)))
            velocity = 0.9 * velocity + natural
            change -= 0.1 * lr * velocity
            for pair, new in zip(factors, estimates, strict=True):
                pair[:] = (0.99 * pair[side] + 0.01 * new[side] for side in (0, 1))
        yield change
        for weight, part in zip(weights, np.split(change, np.cumsum([w.size for w in weights])), strict=False):
            weight += part.reshape(weight.shape)

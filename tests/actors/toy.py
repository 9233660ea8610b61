"""The toy algorithm with actors, for the tests in which it doesn't matter what is learned."""

import functools
import inspect

from baselines import kit
from tests import toy

ALG = "tests.actors.toy:acting_toy"


@kit.algorithm("acting_toy", toy.Agent, presets=toy.presets, actors="rollouts")
@functools.wraps(inspect.unwrap(toy.learn), assigned=["__annotations__"])
def learn(**keywords):
    return inspect.unwrap(toy.learn)(**keywords)

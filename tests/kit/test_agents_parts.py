"""What an agent holds is saved, or else refused."""

import pytest

from baselines import UsageError, kit
from baselines.kit import keras, tf


class Agent:
    def __init__(self, spec, network, kind):
        self.layer = keras.layers.Dense(1, kernel_initializer="ones", use_bias=False)
        if kind != "late":
            self.layer.build((None, 1))
            rule = keras.optimizers.SGD(momentum=0.5)
            self.optimizer = rule if kind == "bare" else kit.Optimizer(self.layer, rule=rule)

    def update(self):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(self.layer(tf.ones((1, 1))))
        return self.optimizer.minimize(tape, loss, 0.25) if hasattr(self, "optimizer") else {}


@kit.algorithm("one_weight", Agent)
def learn(*, kind: str):
    run = kit.current_run()
    update = run.compile(run.build(kind=kind).update)
    for _ in run.updates(1):
        update()


def test_a_keras_optimiser_in_the_kits_keeps_its_momentum_across_a_resume():
    for steps in (1, 2):
        model = learn(env="CartPole-v1", total_timesteps=steps, kind="wrapped", log_path="run", resume=True)
    assert model.agent.layer.kernel.numpy().item() == 1 - 0.25 - 0.375


@pytest.mark.parametrize(("kind", "advice"), [("bare", "Use kit.Optimizer"), ("late", "layer.0 was made during")])
def test_what_could_not_be_loaded_is_refused(kind, advice):
    with pytest.raises(UsageError, match=advice):
        learn(env="CartPole-v1", total_timesteps=9, kind=kind)

"""REINFORCE with a learned baseline. Train it with `baselines train --alg=reinforce:reinforce --env=CartPole-v1`."""

from baselines import kit
from baselines.kit import tf


class Agent:
    def __init__(self, spec: kit.EnvSpec, network: kit.Network) -> None:
        self.policy = kit.ActorCritic(spec, network, value_network="copy")
        self.optimizer = kit.Adam(self.policy)

    def update(self, obs: tf.Tensor, samples: tf.Tensor, returns: tf.Tensor, lr: tf.Tensor) -> kit.Metrics:
        with tf.GradientTape() as tape:
            distribution, values = self.policy(obs)
            advantages = tf.stop_gradient(returns - values)
            policy_loss = tf.reduce_mean(advantages * distribution.neglogp(samples))
            value_loss = tf.reduce_mean(tf.square(values - returns))
            loss = policy_loss + value_loss
        return self.optimizer.minimize(tape, loss, lr, {"policy_loss": policy_loss, "value_loss": value_loss})


@kit.algorithm("reinforce", Agent)
def learn(*, nsteps: kit.Count = 500, lr: kit.Scheduled = 3e-3, gamma: kit.Fraction = 0.99) -> kit.Model:
    """Train a policy with REINFORCE, and return the model."""
    run = kit.current_run()
    agent, current_lr = run.build(), run.schedule("lr", lr)
    collector, update = run.rollouts(nsteps), run.compile(agent.update)
    for _ in run.updates(run.env.num_envs * nsteps):
        rollout = collector.collect()
        # With a lambda of 1 these are whole returns. The value only stands in where a rollout cuts an episode.
        returns = rollout.values + kit.estimate_advantages(rollout, gamma, lam=1)
        obs, samples, returns = map(kit.merge_time_and_env, (rollout.obs, rollout.samples, returns))
        run.log(update(obs, samples, returns, current_lr()))
        agent.policy.observe(obs)
    return run.model

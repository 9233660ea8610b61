"""What the options that many algorithms have mean. A `learn()` describes only those that differ."""

from baselines._training.keywords import RUN_OPTIONS, SHARED_OPTIONS

MEANINGS = {
    "gamma": "Discount.",
    "lam": "Lambda of the advantage estimate. Lower values trade variance for bias.",
    "lr": "The learning rate, or a function of f, which falls from 1 to 0 over the run.",
    "adam_epsilon": "Added to the root of Adam's mean square.",
    "max_grad_norm": "The gradient is scaled down to this norm. None leaves it as it is.",
    "nsteps": "Steps of each env between updates.",
    "vf_coef": "Weight of the value loss.",
    "ent_coef": "Weight of the entropy bonus.",
    "bound_coef": "Weight of a penalty on means beyond the bounds of Box actions, where clipping stops exploration.",
    "target_entropy": "What a learned temperature steers the entropy to. By default minus the action's size.",
    "initial_ent_coef": "Where a learned temperature starts. A loaded model keeps its own, unless this changes.",
    "policy_delay": "Gradient steps of the critics for each one of the actor.",
    "num_critics": "Critics in the ensemble.",
    "tau": "The share of the way that the targets move when they are updated.",
    "batch_size": "Transitions in a gradient step, on each rank.",
    "buffer_size": "Transitions in the replay, on each rank.",
    "learning_starts": "Steps before the first gradient step.",
    "train_freq": "Env steps between updates.",
    "gradient_steps": "Gradient steps in an update.",
    "n_step": "Rewards in a target before it bootstraps.",
    "hindsight": "On a goal env, replays steps as if the aim had been a goal that their episode achieved: at that step "
    "or later (future, or true), at its last step (final) or at any (episode).",
    "replay_k": "With hindsight, transitions with a new goal for each one that keeps its own.",
    "v_min": "The lowest atom. By default it follows the discounted returns.",
    "v_max": "The highest atom. By default it follows them too.",
    "num_atoms": "Evenly spaced returns from v_min to v_max, whose probabilities are learned.",
    "kappa": "The error up to which the quantile loss is quadratic. Above 0, rare rewards get the wrong weight.",
    "double_q": "Whether the online network picks a target's next action, rather than the target network.",
    "hiddens": "The sizes of the ReLU layers in each stream that follows the network.",
    "dueling": "Whether a second stream gives the state's value, and the first only the actions' advantages.",
    "noisy_sigma": "Makes the streams' layers noisy, with learned deviations that start at this over the root of a "
    "layer's inputs. With None they are plain.",
    "exploration_fraction": "The share of the run over which epsilon, the rate of random actions, falls from 1.",
    "exploration_final_eps": "Epsilon after that.",
    "exploration_spread": "Gives the envs log-spaced rates, from epsilon to epsilon ** (1 + exploration_spread).",
    "prioritized_replay": "Whether transitions with larger losses are replayed more often.",
    "prioritized_replay_alpha": "The power of the loss to which the chance of a replay is proportional.",
    "prioritized_replay_beta0": "The first power of the importance weights, which rises to 1 over the run.",
    "target_update_interval": "Env steps between copies of the network to the target network.",
    "log_interval": "Env steps between log rows.",
    "save_interval": "Updates between the model files in checkpoints/. 0 writes none.",
    "mask_actions": 'Whether to choose only among the actions that info["action_mask"] allows.',
    "value_network": "shared: the value head sits on the policy's network. copy: on a second network like it. Or any "
    "other network, which gets those of the options that it takes.",
    "normalize_observations": "Whether the policy standardises its inputs by running statistics, and clips them to 5. "
    "Images of bytes pass unchanged.",
    "expert_path": "The dataset, which needn't be an expert's: a file from baselines record, a Minari dataset's folder "
    "or id, or a list of those.",
    "expert_episodes": "How many episodes to take from the start of each file. By default all.",
    "agent_ids": "Whether a network that several agents share also sees which of them it plays.",
    "team_reward": "Whether each agent learns from its side's mean reward, also after it has left.",
    "self_play": "Whether the learners also play against a pool of their earlier snapshots.",
    "sides": "A dict from names to the agents of each side. By default all are one side, but with self_play those "
    "whose names differ only in their number are, or if that leaves one side, each agent is.",
    "pool_size": "The most snapshots in the pool. They stay spread over the whole run.",
    "pool_share": "The share of games in which a snapshot plays all sides but one. In the rest, learners play all.",
    "snapshot_interval": "Env steps between snapshots. By default there are 40 in a run.",
    "encoder_path": "A run of baselines pretrain, whose weights the convolutions start from. Its network is then "
    "the default.",
    "freeze_encoder": "Whether the convolutions stay as they start. Without encoder_path, they start at random.",
    "random_shift": "The most pixels by which images are moved at random in a gradient step. None is 4 for a side of "
    "84, and others in proportion.",
    "critic_keys": "The keys of a Dict observation that only the critic sees.",
} | {name: option.meaning for name, option in (SHARED_OPTIONS | RUN_OPTIONS).items()}

"""All that an algorithm is built from. docs/reference/kit.md lists these names."""
# ruff: noqa: F401

from baselines._arguments import (
    BelowOne,
    Count,
    Fraction,
    Natural,
    NonNegative,
    PathLike,
    Positive,
    Range,
    Scheduled,
    Seed,
    checked,
    conform,
)
from baselines._demos.demonstrations import Demonstrations
from baselines._demos.episodes import recorded_episode
from baselines._demos.reading import read_demonstrations
from baselines._entrance.goals import GoalEnv, GoalLayout
from baselines._entrance.spec import EnvSpec, step_limit
from baselines._envs.acting import cleared, with_reward
from baselines._envs.exploration import epsilon_greedy, rate_powers
from baselines._envs.unit_actions import UnitActions
from baselines._errors import UsageError, suggest, warn_caller
from baselines._formulas import Formula
from baselines._memory import check_memory, check_room_for_replay
from baselines._mpi.communicator import Communicator
from baselines._mpi.launcher import usable_cores
from baselines._networks.encoders import convolutions_of
from baselines._replay.episodes import EpisodePlaces, GoalStrategy, choose_goals
from baselines._replay.infos import InfoStore
from baselines._replay.priorities import Priorities
from baselines._replay.table import Column, Table
from baselines._storage.atomic import check_writable_folder, write_text
from baselines._storage.model_file import read_model, write_model
from baselines._storage.run_folder import set_aside
from baselines._storage.state_file import State
from baselines._tensor.backend import keras, tf
from baselines._tensor.compilation import Metrics, compile_for_any_batch, compile_function, prefers_xla, repeat
from baselines._tensor.gradients import clip_norm, flat_gradient, flatten, unflatten
from baselines._tensor.layers import BatchRenormalization, ChannelBias, Standardize, orthogonal_dense
from baselines._tensor.numpy_network import Mirror, twin_of
from baselines._tensor.parts import all_layers, variables_of, weights_of
from baselines._tensor.recurrent import LstmCell, Recurrent
from baselines._tensor.weight_budget import expect_copies
from baselines._training.evaluation import viewer
from baselines._training.infos import success_in
from baselines._training.options import RunOptions
from baselines._training.periodic_evaluation import EvaluationObserver
from baselines.kit.actor_critic import ActorCritic, Scores
from baselines.kit.actors import Actors
from baselines.kit.agent_map import AgentMap
from baselines.kit.atoms import Atoms, EndWatch, cross_entropy, end_masses, extreme_returns, follow_returns, project
from baselines.kit.augmentation import Augmentation, mean_of_views, random_shift
from baselines.kit.collector import Collector, Ending
from baselines.kit.curiosity import Curiosity, CuriosityMethod, curiosity_bonus
from baselines.kit.demonstrations import Examples, ExpertPath, read_examples
from baselines.kit.distributional import ReturnDistribution, ReturnNetwork, ReturnPolicy, midpoints, quantile_losses
from baselines.kit.encoders import SharedEncoder, start_encoder, with_encoders_network
from baselines.kit.expert_replay import expert_rows
from baselines.kit.explorers import Explorer, QExplorer
from baselines.kit.game_collector import GameCollector
from baselines.kit.hindsight import Hindsight, HindsightReplay
from baselines.kit.limiter import RateLimiter
from baselines.kit.lineup import Lineup
from baselines.kit.losses import (
    clipped_surrogate,
    gaussian_prior,
    squared_error,
    squashed_log_prob,
    squashed_sample,
    standardize,
)
from baselines.kit.members import Member
from baselines.kit.model import Inspection, Model
from baselines.kit.networks import (
    Critics,
    Network,
    ValueNetwork,
    action_count,
    has_discrete_actions,
    polyak,
    unit_actions,
    use_all_cores,
    with_actions,
)
from baselines.kit.novelty import DiscountedSums, Novelty, Weights
from baselines.kit.offline import Dataset, DiscreteCritics, SoftmaxPolicy
from baselines.kit.on_policy import (
    AdvantageBatch,
    LocalsCallback,
    iterations,
    rests,
    shuffled_minibatches,
    steps_of_each_env,
)
from baselines.kit.optimizers import Adam, Optimizer, RAdam, RMSProp, constrain, mean_over_ranks, minimize, penalties
from baselines.kit.pace import Pace, in_stacks
from baselines.kit.policies import Policy, SquashedGaussianPolicy, TanhPolicy
from baselines.kit.pop_art import PopArt, preserve_outputs
from baselines.kit.presets import normalized_unless_known
from baselines.kit.q_learning import QNetwork, QPolicy, at_actions, best_allowed, online_and_target
from baselines.kit.registration import algorithm, model_of, variant
from baselines.kit.replay import ObsLayout, Replay, Transitions
from baselines.kit.rollouts import Rollout, RolloutCollector, estimate_advantages, merge_time_and_env
from baselines.kit.run import Run, current_run, progress_keys
from baselines.kit.sde import HeldNoise, SdeHead, SquashedSdePolicy
from baselines.kit.sequences import SequenceReplay, Sequences, SequenceShape
from baselines.kit.streams import Moves, Streams, ends_of_chains, rows_of_moves
from baselines.kit.supervised import split_from_end, warm_up_cosine
from baselines.kit.team import Team
from baselines.kit.temperature import Temperature

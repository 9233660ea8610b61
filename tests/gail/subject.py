from tests.demos.support import DemonstratedSubject

SUBJECT = DemonstratedSubject(
    small={"num_hidden": 8, "adversary_hidden_size": 8, "timesteps_per_batch": 32, "g_step": 2, "d_step": 2},
    uses_rewards=False,
)

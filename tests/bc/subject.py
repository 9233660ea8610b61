from tests.demos.support import DemonstratedSubject

SUBJECT = DemonstratedSubject(
    small={"num_hidden": 8, "batch_size": 8, "gradient_steps": 32, "log_interval": 64},
    uses_env=False,
    uses_rewards=False,
)

from tests.demos.support import DemonstratedSubject

SUBJECT = DemonstratedSubject(
    small={"num_hidden": 8, "batch_size": 2, "gradient_steps": 32, "log_interval": 64},
    fits_values={"lr": lambda f: 0.01 * f, "tau": 0.2, "batch_size": 16},
    is_continuous=True,
    only_actions=("Box", "Discrete"),
    uses_env=False,
)

from tests.contract.subjects import Subject

SUBJECT = Subject(
    small={"num_hidden": 8, "nsteps": 8, "lag": 1, "log_interval": 32}, fits_values={"lr": lambda f: 0.05 * f}
)

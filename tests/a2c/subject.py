from tests.contract.subjects import Subject

SUBJECT = Subject(small={"num_hidden": 8, "nsteps": 8, "log_interval": 4}, fits_values={"lr": 0.05})

from tests.contract.subjects import Subject

SUBJECT = Subject(small={"num_hidden": 8, "nsteps": 8, "log_interval": 4}, fits_values={"kfac_clip": 0.1})

"""How a run ended, as the key `ended` of its metadata.json says."""

COMPLETED, STOPPED_EARLY, INTERRUPTED = "completed", "stopped_early", "interrupted"
FINISHED = (COMPLETED, STOPPED_EARLY)

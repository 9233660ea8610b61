"""Files: our formats, whole-or-nothing writes and the folder of a run."""

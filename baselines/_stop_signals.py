"""The signals that ask a run to stop: from a user, a closed terminal, or a scheduler whose time limit is near."""

import signal

INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
"""Sent a second time, these don't wait for the update to end."""
STOP_SIGNALS = (
    *INTERRUPTS,
    *(getattr(signal, name) for name in ("SIGHUP", "SIGUSR1", "SIGUSR2") if hasattr(signal, name)),
)
POLITE_STOP = getattr(signal, "SIGUSR1", signal.SIGTERM)
"""For passing a request on to a process that may have had it already."""
CLOSED_PIPE = getattr(signal, "SIGPIPE", signal.SIGTERM)

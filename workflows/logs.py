"""The `log` key. Our packages log through `logging`, and set up no handler unless it is given."""

import logging

PACKAGES = ("hemosim", "imaging", "surrogate", "uq", "workflows")
FORMAT = "%(asctime)s %(levelname)s %(name)s: %(message)s"


def show(level: str) -> None:
    """Send our messages from `level` up to standard error. Python shows warnings by itself."""
    for package in PACKAGES:
        logger = logging.getLogger(package)
        logger.setLevel(level.upper())
        logger.handlers.clear()  # an earlier job of a sweep may have left one
        if level != "warning":
            handler = logging.StreamHandler()
            handler.setFormatter(logging.Formatter(FORMAT))
            logger.addHandler(handler)


def dask_level() -> int:
    """Ours, if that was turned up. Otherwise Dask is silent: it warns of every worker that retires."""
    level = logging.getLogger("workflows").getEffectiveLevel()
    return level if level < logging.WARNING else logging.CRITICAL

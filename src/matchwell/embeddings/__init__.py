"""Word vectors and transformer encoders, shared by every neural blocker and matcher.

Importing anything in this package checks that the `deep` extra is installed.
"""

from importlib.util import find_spec

from matchwell.errors import InputError


def require(*modules: str) -> None:
    """Refuse to go on without libraries of the `deep` extra."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise InputError(
            f"Neural blockers and matchers need {' and '.join(missing)}, from the deep extra. "
            'In a clone of matchwell, run: pip install ".[deep]"'
        )


require("torch", "safetensors")

"""Libraries that come with the `models` extra, and are imported only once they are used."""

from importlib.util import find_spec


def require(module: str) -> None:
    if find_spec(module) is None:
        raise ImportError(
            f"{module} is not installed. It comes with mhopt's `models` extra: "
            'pip install "mhopt[models]"',
            name=module,
        )

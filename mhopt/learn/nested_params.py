"""Lets scikit-learn reach into frozen plugins, as in `set_params(model__hidden=20)`."""

from typing import Any, Self

import attrs

from mhopt.core.registry import configure

_KINDS = ("model", "optimizer", "reducer", "backend")


class PluginParams:
    """A mixin that goes before `BaseEstimator`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)  # type: ignore[misc]
        for kind in _KINDS if deep else ():
            if attrs.has(type(params.get(kind))):
                settings = attrs.asdict(params[kind], recurse=False)
                params |= {f"{kind}__{name}": value for name, value in settings.items()}
        return params

    def set_params(self, **params: Any) -> Self:
        nested: dict[str, dict[str, Any]] = {}
        for key in list(params):
            kind, _, setting = key.partition("__")
            if setting and kind in _KINDS and hasattr(self, kind):
                nested.setdefault(kind, {})[setting] = params.pop(key)
        super().set_params(**params)  # type: ignore[misc]
        for kind, settings in nested.items():
            setattr(self, kind, configure(kind, getattr(self, kind), **settings))
        return self

"""The default optimizer."""

import attrs

from mhopt_plugins.optimizers.cmaes import CMAES


@attrs.frozen
class Auto(CMAES):
    """Restarted CMA-ES, which takes any kind of space."""

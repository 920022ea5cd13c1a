"""Emotional neural network: an MLP whose three hormones modulate its weights, row by row.

After Nourani's EANN (2017), whose feedback is unrolled once. `forward_kernel` has the equations.
"""

from typing import ClassVar

import attrs

from mhopt_plugins.models.networks.mlp import MLP


@attrs.frozen
class ENN(MLP):
    emotional: ClassVar[bool] = True

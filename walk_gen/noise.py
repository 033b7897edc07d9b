"""The four random initial embeddings of the BLADE paper's Table 5, seeded by each node's key."""

import math

import numpy as np
import torch

from blade_core.hashing import random_uniform


def random_initial(kind: str, keys: np.ndarray, dimensions: int) -> torch.Tensor:
    uniform = 2 * torch.from_numpy(random_uniform(keys, dimensions, salt=14)) - 1
    normal, fans = math.sqrt(2) * uniform.erfinv(), len(keys) + dimensions
    values, scale = {
        "uniform": (uniform, 1.0),
        "normal": (normal, 1.0),
        "xavier_uniform": (uniform, math.sqrt(6 / fans)),
        "xavier_normal": (normal, math.sqrt(2 / fans)),
    }[kind]
    return values * scale

"""How far TV* on a sample can be from TV* on its population."""

import math

from llp_lightning._utils.errors import require


def generalization_bound(sample_loss: float, texts: int, vc_dimension: int, alpha: float, delta: float = 0.05) -> float:
    """Bound the population's TV* with probability 1 − δ, by theorem 2 of the LLP paper. It is for two classes.

    The bound is `sample_loss` + κ (√(8V·ln(em/V) / m) + √(2·ln(4/δ) / m)), with κ = 2^(2/α − 1). TV* never exceeds κ,
    so it says something only once the texts outnumber V about fifty times. It is about shares, not single texts.

    Args:
        sample_loss: TV* between the predicted and the true shares of the sample.
        texts: The size m of the sample, whose texts are drawn independently.
        vc_dimension: The VC dimension V of the family of classifiers. It is D + 1 for a linear head.
        alpha: TV*'s α.
        delta: The chance δ that the bound fails.

    Returns:
        The upper bound.

    Examples:
        >>> round(generalization_bound(0.01, texts=1_000_000, vc_dimension=385, alpha=2), 3)
        0.178
    """
    require(texts >= vc_dimension >= 1, "The bound needs a VC dimension of at least 1, and at least as many texts.")
    require(alpha > 0 and 0 < delta < 1, "The bound needs an alpha above 0, and a delta between 0 and 1.")
    complexity = math.sqrt(8 * vc_dimension * math.log(math.e * texts / vc_dimension) / texts)
    return sample_loss + 2 ** (2 / alpha - 1) * (complexity + math.sqrt(2 * math.log(4 / delta) / texts))

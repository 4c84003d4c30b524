"""Figure 4 of Konda et al.: does noise move a response as far as another example of the class would?"""

import numpy as np
import torch
from torch import Tensor

from dropstudy_trainer.network import Network
from dropstudy_trainer.resident import Examples
from dropstudy_trainer.site import Moment

EXAMPLES = 1000


def responses(network: Network, train: Examples, moment: Moment) -> list[dict[str, float | list[float]]]:
    """For each trial, distances in the second hidden layer (or the only one), and one example's responses.

    As in the paper, only training examples that are classified correctly take part.
    """
    spread = slice(0, None, -(-len(train.labels) // EXAMPLES))
    inputs, labels, layer = train.inputs[None, spread], train.labels[spread], min(network.depth, 2) - 1
    *hidden, logits = network.outputs(inputs)
    # A scheme that never makes a noisy pass has no noisy response, which is not the same as a distance of 0.
    noisy = network.outputs(inputs, moment)[layer] if "monte_carlo" in network.scheme.inference else None
    return [
        _compare(hidden[layer][trial, right], None if noisy is None else noisy[trial, right], labels[right])
        for trial, right in enumerate(logits.argmax(2) == labels)
    ]


def _compare(clean: Tensor, noisy: Tensor | None, labels: Tensor) -> dict[str, float | list[float]]:
    """Each example is paired with the next of its own class, and the next of another."""
    classes = labels.cpu().numpy()
    later = (np.arange(len(classes))[:, None] + np.arange(1, len(classes))) % max(len(classes), 1)
    same = classes[later] == classes[:, None]
    usable = np.flatnonzero(same.any(1) & ~same.all(1))
    if not len(usable):
        return {}
    others = {} if noisy is None else {"noisy": noisy[usable]}
    for name, match in (("same_class", same), ("other_class", ~same)):
        others[name] = clean[later[usable, match[usable].argmax(1)]]
    clean = clean[usable]
    order = clean[0].argsort(stable=True)
    distances = {name: torch.linalg.vector_norm(each - clean, dim=1).mean().item() for name, each in others.items()}
    example = {f"example.{name}": each[0, order].tolist() for name, each in ({"clean": clean} | others).items()}
    return {f"responses.{name}": value for name, value in (*distances.items(), *example.items())}

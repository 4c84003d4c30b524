"""Back-projects dropout through a trained network, to make new training examples."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dropstudy_trainer.export import state_of
from dropstudy_trainer.kernels import kernels_for
from dropstudy_trainer.network import Network
from dropstudy_trainer.site import Chunk, Moment
from dropstudy_trainer.sizing import CHUNK_ROWS
from dropstudy_trainer.spec import TrialSpec
from dropstudy_trainer.streams import Purpose, child_keys, root_keys


def back_project(
    spec: TrialSpec, weights: Mapping[str, NDArray[Any]], inputs: NDArray[np.float32], copy: int, device: str = "cpu"
) -> Iterator[NDArray[np.float32]]:
    """x* for successive runs of `inputs`, under the scheme, levels and seed of `spec`. Each copy has its own masks."""
    state = {name: tensor.to(device) for name, tensor in state_of(weights, spec.architecture).items()}
    network = Network([spec], state, kernels_for(torch.device(device)))
    for start in range(0, len(inputs), CHUNK_ROWS):
        keys = torch.from_numpy(child_keys(root_keys([spec.seed]), Purpose.AUGMENT, copy, start)).to(device)
        examples = torch.tensor(inputs[None, start : start + CHUNK_ROWS], device=device)
        chunk = Chunk(network, Moment(keys, examples.new_zeros(1, 1, 1)), examples, {})
        yield spec.scheme.on_data(chunk)[0][0].cpu().numpy()

"""The child process that makes augmented examples. It is given the trained weights."""

import numpy as np
import safetensors.numpy
import torch

from dropstudy.models.augmented.files import WRITERS
from dropstudy.models.augmented.options import Augmenting
from dropstudy.models.augmented.units import Units
from dropstudy.models.child import Parent
from dropstudy_trainer.augment import back_project
from dropstudy_trainer.kernels.cpu.threads import cpu_threads


def work(parent: Parent) -> None:
    options, spec = Augmenting.model_validate(parent.request["options"]), parent.spec
    units, weights = Units(spec.dataset, parent.dataset, options.rows_of(spec)), safetensors.numpy.load(parent.given)
    copies, done = {0: units.originals()} if options.originals or options.format == "png" else {}, 0
    for copy in range(1, options.copies + 1):
        parts = []
        with cpu_threads(parent.threads), torch.inference_mode():
            for part in back_project(spec, weights, units.inputs, copy, parent.device):
                parts.append(part)
                parent.progress((done := done + len(part)) / (options.copies * len(units.inputs)))
        copies[copy] = units.of(np.concatenate(parts))
    WRITERS[options.format](parent.conclude(), copies, parent.dataset)

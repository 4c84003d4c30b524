"""Which kernels a GPU gets, and at which precision cuBLAS runs."""

import sys

import pytest
import torch

from dropstudy_trainer.kernels import kernels_for
from dropstudy_trainer.kernels.cuda import cublas
from dropstudy_trainer.kernels.cuda.device import best_kernels


@pytest.fixture
def gpu(monkeypatch):
    def pretend(capability):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
        return torch.device("cuda")

    best_kernels.cache_clear()
    yield pretend
    best_kernels.cache_clear()


def test_without_triton_the_plain_kernels_are_used(gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.warns(UserWarning, match="need Triton"):
        assert kernels_for(gpu((9, 0))) is cublas.PLAIN


def test_so_they_are_on_an_old_gpu(gpu):
    with pytest.warns(UserWarning, match="compute capability 8.0"):
        assert kernels_for(gpu((7, 5))) is cublas.PLAIN


@pytest.mark.parametrize("outside", ["tf32", "ieee", "none"])
@pytest.mark.parametrize(("precision", "inside"), [("float32", "ieee"), ("tf32", "tf32")])
def test_the_precision_is_the_trials_and_the_users_is_restored(
    kernels, device, monkeypatch, outside, precision, inside
):
    matmul, seen, bmm = torch.backends.cuda.matmul, [], torch.bmm
    previous, matmul.fp32_precision = matmul.fp32_precision, outside
    monkeypatch.setattr(torch, "bmm", lambda *factors: seen.append(matmul.fp32_precision) or bmm(*factors))
    try:
        for each in (kernels, cublas.PLAIN):
            each.linear([torch.ones(1, 3, 2, device=device)], precision).product(torch.ones(1, 2, 2, device=device))
        assert (seen, matmul.fp32_precision) == ([inside, "ieee"], outside)
    finally:
        matmul.fp32_precision = previous

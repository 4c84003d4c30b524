import pytest

from dropstudy_trainer import data
from dropstudy_trainer.kernels import plain
from dropstudy_trainer.kernels.cpu import layer
from dropstudy_trainer.spec import DatasetSpec


@pytest.fixture(scope="session")
def digits():
    return data.load(DatasetSpec(name="digits"))


@pytest.fixture(scope="session", params=[layer.KERNELS, plain.KERNELS], ids=lambda kernels: kernels.name)
def kernels(request):
    return request.param

import pytest
import torch

import stridon

pytest.register_assert_rewrite("support")

from support import BACKENDS, DEVICES, GPUS  # noqa: E402


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


@pytest.fixture(autouse=True)
def _default_options():
    yield
    stridon.set_options()


@pytest.fixture(params=BACKENDS, ids=lambda backend: backend.name)
def backend(request):
    return request.param


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture
def gpu():
    if not GPUS:
        pytest.skip("needs a GPU")
    return GPUS[0]

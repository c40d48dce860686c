import pytest

from support.kiln import kiln_config


@pytest.fixture
def config(tmp_path):
    return kiln_config(tmp_path)


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"

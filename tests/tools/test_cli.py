from importlib.metadata import version


def test_version_names_the_installed_release(smr):
    assert smr("--version") == (0, f"smr-edge {version('smr-edge')}\n", "")

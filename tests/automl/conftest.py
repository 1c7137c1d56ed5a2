import tempfile

import pytest


@pytest.fixture
def untouched(tmp_path_factory, monkeypatch, capfd):
    """Fails the test if it prints, or leaves a file in the home, temporary or working folder."""
    folder = tmp_path_factory.mktemp("untouched")
    monkeypatch.chdir(folder)
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("HOME", str(folder))
    yield folder
    assert not list(folder.iterdir())
    assert capfd.readouterr() == ("", "")

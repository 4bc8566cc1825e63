import pytest


@pytest.fixture(autouse=True)
def short_grace(monkeypatch):
    """Do not sit out the pauses that let slow networks catch up."""
    monkeypatch.setattr("ppdm.net.messages._GRACE", 0.5)
    monkeypatch.setattr("ppdm.net.meeting._LAST_CALL", 1.0)

import signal

import pytest

from loupe_app import warming
from loupe_app.settings import Site
from loupe_core.store import Store


class SignalInFinalizer:
    """Python drops an exception that is raised here, as it does in the callbacks of its import locks."""

    def __del__(self):
        signal.raise_signal(signal.SIGINT)


def test_a_stop_while_the_pages_are_imported_is_not_lost(monkeypatch, tmp_path):
    monkeypatch.setattr(warming, "_load", SignalInFinalizer)
    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        warming.warm_up(Site(Store.at(tmp_path)))
    assert signal.getsignal(signal.SIGINT) is handler

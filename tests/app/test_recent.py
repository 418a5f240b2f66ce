"""A large store's page is first drawn from its last snapshot, unless that could show what must not be shown."""

import time

import pytest

from loupe_app import recent
from loupe_app.settings import Site
from loupe_core import ingest
from loupe_core.pruning import deleting
from loupe_core.store import Store
from loupe_core.store.forgetting import remember_pruned
from tests.support.cli import loupe
from tests.support.records import write
from tests.support.storage import runs


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "_drawn", {})
    monkeypatch.setattr(recent, "LARGE_STEPS", 6)
    ingest(write(tmp_path / "a.jsonl", *runs(1, 2)), tmp_path / "store")
    return Site(Store.at(tmp_path / "store"))


def drawn(site, *, seconds_ago=0):
    taken = recent.Taken(site.store.snapshot(), site.revision(), time.monotonic() - seconds_ago)
    recent.remember("costs", taken)
    return taken


def test_new_traces_do_not_end_its_use_but_mark_it_as_outdated(site, tmp_path):
    taken = drawn(site)
    ingest(write(tmp_path / "b.jsonl", *runs(3)), site.store.root)
    assert recent.last_drawn("costs", site.revision()) is taken
    assert taken.revision != site.revision()
    assert recent.last_drawn("sessions", site.revision()) is None


def test_a_slow_page_does_not_bring_back_an_older_snapshot(site):
    newer = drawn(site)
    drawn(site, seconds_ago=5)
    assert recent.last_drawn("costs", site.revision()) is newer


@pytest.mark.parametrize("options", [[], ["--payloads-only"]])
def test_a_prune_ends_its_use(site, options):
    drawn(site)
    assert loupe("prune", "--where", "agent=bot", "--yes", *options, "--store", site.store.root).status == 0
    assert recent.last_drawn("costs", site.revision()) is None


def test_a_page_that_was_drawn_during_a_prune_is_not_shown_after_it(site, monkeypatch):
    def remember_and_draw(*arguments, **options):
        remember_pruned(*arguments, **options)
        assert drawn(site).snapshot.runs().collect().height == 2

    monkeypatch.setattr(deleting, "remember_pruned", remember_and_draw)
    assert loupe("prune", "--where", "agent=bot", "--yes", "--store", site.store.root).status == 0
    assert recent.last_drawn("costs", site.revision()) is None


@pytest.mark.parametrize("name", ["prices.toml", "loupe.toml"])
def test_saved_prices_or_settings_end_its_use(site, name):
    drawn(site)
    (site.store.root / name).touch()
    assert recent.last_drawn("costs", site.revision()) is None


def test_an_old_snapshot_or_a_small_store_is_read_anew(site, monkeypatch):
    drawn(site, seconds_ago=61)
    assert recent.last_drawn("costs", site.revision()) is None
    monkeypatch.setattr(recent, "LARGE_STEPS", 7)
    drawn(site)
    assert recent.last_drawn("costs", site.revision()) is None

"""Loupe as users install it: in a new environment, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import serve_in_new_process
from tests.support.person import download, open_tab

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PIP = [sys.executable, "-m", "pip", "--quiet"]
THEME_TEXT_COLOUR = "rgb(28, 35, 51)"


def output(*command, **options):
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, so that what is tested is what would be committed."""
    if not (ROOT / ".git").exists():
        pytest.skip("This is no git checkout.")
    copy = tmp_path_factory.mktemp("repository")
    for name in output("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "--quiet"], ["add", "--all"], [*author, "commit", "--quiet", "--message", "Copy"]):
        output("git", *command, cwd=copy)
    return copy


def install(source, home):
    """Make a new environment, and return its paths. It borrows this one's libraries, to save minutes."""
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    python = shutil.which("python", path=paths["scripts"])
    output(*PIP, "--python", python, "install", "--no-deps", "--no-compile", source)
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib"))
    packages = sorted(path.name for path in Path(paths["purelib"]).glob("*") if "." not in path.name)
    assert packages == ["loupe_app", "loupe_core"]
    assert output(command(paths), "--version", cwd=home).startswith("loupe 0.")
    return paths


def command(paths):
    return shutil.which("loupe", path=paths["scripts"])


def package_files(paths):
    root = Path(paths["purelib"])
    found = (path for path in root.glob("loupe_*/**/*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(root): path.read_bytes() for path in found}


@pytest.fixture(scope="module")
def from_wheel(repository, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    output(*PIP, "wheel", "--no-deps", "--wheel-dir", dist, repository)
    (wheel,) = dist.glob("*.whl")
    return install(wheel, dist / "new environment")


def test_git_installs_the_same_files_as_the_wheel(from_wheel, repository, tmp_path):
    from_git = install(f"git+{repository.as_uri()}", tmp_path / "new environment")
    assert package_files(from_git) == package_files(from_wheel) != {}


def test_demo_and_serve_show_every_page_with_theme_and_assets(from_wheel, page, tmp_path):
    installed = command(from_wheel)
    with serve_in_new_process(command=[installed, "demo"], cwd=tmp_path) as url:
        page.goto(url)
        expect(page.get_by_text("Synthetic demo data")).to_be_visible()
        expect(page.get_by_role("heading", name="Failing tools")).to_have_css(
            "color", THEME_TEXT_COLOUR, timeout=90_000
        )
        open_tab(page, "Costs")
        assert "<svg" in download(page, "Report").path().read_text(encoding="utf-8")
        open_tab(page, "Compare")
        page.get_by_role("link", name="Same input").first.click()
        expect(page.get_by_text("Differs from step")).to_be_visible()
        open_tab(page, "Sessions")
        page.get_by_role("link", name="chat-").first.click()
        expect(page.get_by_role("link", name="Turn 1")).to_be_visible()
        for tab, text in {"Failures": "Latest runs", "Sources": "synthetic-support-bot"}.items():
            open_tab(page, tab)
            expect(page.get_by_text(text).first).to_be_visible()

    with serve_in_new_process(ROOT / "samples", command=[installed, "serve"], cwd=tmp_path) as url:
        page.goto(f"{url}/runs")
        page.locator("tbody tr").first.get_by_role("link").first.click()
        expect(page.get_by_role("treeitem").first).to_be_visible()

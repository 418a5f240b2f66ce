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

from tests.support.browser import serve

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


@pytest.fixture(params=["wheel", "git"])
def installed(request, repository, tmp_path):
    """The `loupe` of a new environment. That borrows this one's libraries, though not its Loupe, to save minutes."""
    source = f"git+{repository.as_uri()}"
    if request.param == "wheel":
        output(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path / "dist", repository)
        (source,) = (tmp_path / "dist").glob("*.whl")
    home = tmp_path / "new environment"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    output(*PIP, "--python", shutil.which("python", path=paths["scripts"]), "install", "--no-deps", source)
    Path(paths["purelib"], "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert sorted(path.name for path in Path(paths["purelib"]).glob("*") if "." not in path.name) == [
        "loupe_app",
        "loupe_core",
    ]
    return shutil.which("loupe", path=paths["scripts"])


def test_demo_and_serve_run_with_theme_and_assets(installed, page, tmp_path):
    assert output(installed, "--version", cwd=tmp_path).startswith("loupe 0.")

    with serve(command=[installed, "demo"], cwd=tmp_path) as url:
        page.goto(url)
        expect(page.get_by_text("Synthetic demo data")).to_be_visible()
        expect(page.get_by_role("heading", name="Failing tools")).to_have_css(
            "color", THEME_TEXT_COLOUR, timeout=90_000
        )
        page.get_by_role("navigation").get_by_role("link", name="Costs").click()
        with page.expect_download() as download:
            page.get_by_role("button", name="Report").click()
        assert "<svg" in download.value.path().read_text(encoding="utf-8")

    with serve(ROOT / "samples", command=[installed, "serve"], cwd=tmp_path) as url:
        page.goto(f"{url}/runs")
        page.locator("tbody tr").first.get_by_role("link").click()
        expect(page.get_by_role("treeitem").first).to_be_visible()

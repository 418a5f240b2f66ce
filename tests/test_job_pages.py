"""The commands and files of `docs/jobs/`, used as they are written, print what the pages say."""

import io
import re
import shlex
import shutil
import textwrap
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.browser import eventually, serve
from tests.support.cli import loupe
from tests.support.loopback import Reply, scripted_server
from tests.support.replays import without_tools

ROOT = Path(__file__).parents[1]
# Words that both the page and the output of its commands must have.
SHOWN = {
    "review-a-month": ["fernhill-audit-8b", "Model mix", "gpt-4.1", "looped", "market-researcher", "cache hits"],
    "judge-a-swap": ["Trade-off", "inconclusive", "All changes", "code-reviewer", "Worse", "helpful"],
    "try-a-model-first": ["same_action", "valid", "30 days"],
    "get-alerts": ["issue_refund", "Likely cause", "release"],
    "follow-a-complaint": ["money back", "colleague", "issue_refund", "lacks scope refunds:write", "new"],
    "see-what-coding-agents-cost": ["attr.project", "attr.branch", "API prices"],
}


def filled_in(line, printed):
    """As a reader would: the first session that is listed, and its run with the apology."""
    if "SESSION_ID" in line:
        line = line.replace("SESSION_ID", re.search(r"chat-\S+", printed)[0])
    if "RUN_ID" in line:
        line = line.replace("RUN_ID", re.findall(r"\b[0-9a-f]{12,}\b", printed.rpartition("colleague")[0])[-1])
    return line.replace("$(date -u +%Y-%m)", "2026-12")  # The month after the last of `demo_store`.


def follow(page, servers):
    printed = [""]
    for language, block in re.findall(r"(?s)```(\w+)\n(.*?)```", page):
        block = textwrap.dedent(block).strip()
        if language == "toml":
            Path(block.splitlines()[0].removeprefix("# ")).write_text(block, encoding="utf-8")
            continue
        for line in block.splitlines():
            match shlex.split(filled_in(line, printed[-1]), comments=True):
                case ["loupe", "serve", *arguments]:
                    servers.enter_context(serve(*arguments))
                    eventually(lambda store=arguments[-1]: loupe("runs", "--json", "--store", store).json)
                case [_loupe, *arguments]:
                    result = loupe(*arguments)
                    assert result.status == ("# exits 1" in line), f"{line}\n{result.err}"
                    printed.append(result.out)
    return "".join(printed)


@pytest.mark.parametrize("path", sorted((ROOT / "docs" / "jobs").iterdir()), ids=lambda path: path.stem)
def test_a_job_page(path, demo_store, tmp_path, monkeypatch):
    shutil.copytree(demo_store, tmp_path / "demo")
    shutil.copytree(ROOT / "samples", tmp_path / "samples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    page = path.read_text(encoding="utf-8")
    with ExitStack() as servers:
        model, slack = (servers.enter_context(scripted_server(reply)) for reply in (without_tools, Reply(b"ok")))
        for name, value in {"OPENAI_API_KEY": "test", "OPENAI_BASE_URL": model.url, "SLACK_WEBHOOK": slack.url}.items():
            monkeypatch.setenv(name, value)
        printed = follow(page, servers)
    assert [words for words in SHOWN[path.stem] if words not in page or words not in printed] == []
    assert (len(model.requests), len(slack.requests)) == (50 * ("replay --" in page), "--test" in page)
    if "prices.toml" in page:
        assert "no price" not in loupe("costs", "--store", "demo").out
        assert "marketing" in Path("teams.csv").read_text(encoding="utf-8")

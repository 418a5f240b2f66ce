"""`code-reviewer` reviews pull requests. Its prompts are cached, it hands some work to an in-house model, and it
tries a cheaper model on some of its runs.
"""

from datetime import datetime
from random import Random

from loupe_core.demo.script import Call, Conversation, Model, Run, maybe_error, tool_schema

MODEL = Model("claude-sonnet-4-5", seconds=3.2, caches=True)
CANARY_MODEL = Model("claude-haiku-4-5", seconds=1.5, caches=True)
IN_HOUSE_MODEL = Model("fernhill-audit-8b", seconds=1.4)  # No price list knows it.
SYSTEM = (
    "You review pull requests for Fernhill Outdoor, an invented shop. Read the changed files, run their tests, "
    "and report only what would break production or confuse the next reader."
)
TOOLS = [
    tool_schema("read_file", "Read a file at the head of the branch.", "path"),
    tool_schema("run_tests", "Run the tests under a path.", "path"),
    tool_schema("audit_security", "Ask the security auditor.", "task"),
    tool_schema("post_review", "Post the review.", "body"),
]
# Title, package, the code in question, and the finding.
CHANGES = [
    (
        "Round basket totals once",
        "checkout",
        "def total(lines):\n    return round(sum(line.price * line.count for line in lines), 2)\n",
        "`total` still adds floats. Use `Decimal`, or 0.1 + 0.2 will reach an invoice.",
    ),
    (
        "Retry the carrier's API",
        "shipping",
        "def track(parcel):\n    while True:\n        with suppress(Timeout):\n            return api.get(parcel)\n",
        "The retry in `track` has no limit and no pause. Stop after three tries, with backoff.",
    ),
    (
        "Search by product name",
        "catalog",
        "def find(name):\n    return db.query(f\"select * from products where name like '{name}%'\")\n",
        "`find` puts `name` into the SQL text. Pass it as a parameter.",
    ),
    (
        "Cache stock levels",
        "stock",
        "@cache\ndef level(sku):\n    return warehouse.count(sku)\n",
        "`level` is cached for ever, so sold-out goods will stay on sale. Give it an expiry.",
    ),
]
FILES = ["service", "models", "api", "tasks", "schema", "client", "settings", "errors", "events", "cli"]
TEST_ERRORS = (
    "TimeoutError: sandbox {hex} was not ready after 60 s",
    "CalledProcessError: pytest exited with status 137 (out of memory)",
)


def review_run(
    random: Random, start: datetime, *, canary: datetime | None = None, crashes: bool = False, files: int | None = None
) -> Run:
    """A review that reads `files` files, three at a time. The canary has 15% of the runs, and 30% after two weeks."""
    title, package, code, finding = random.choice(CHANGES)
    number = 1000 + start.toordinal() % 1000 * 4 + random.randrange(4)
    run = Run(random, "code-reviewer", start, f"developer-{random.randint(1, 12)}", f"pr-{number}", "1.8.2", "ci")
    run.tags.append(package)
    task = f"Review pull request #{number}: {title}"
    share = 0 if not canary or start < canary else 0.15 if (start - canary).days < 14 else 0.3
    model = CANARY_MODEL if run.random_for("canary").random() < share else MODEL
    run.attributes = {"team": "platform"}
    chat = Conversation(run, model, system=SYSTEM, task=task, prompt_tokens=6200, tools=TOOLS)

    reads = [_read(random, package, code, n) for n in range(files or random.randint(2, 4))]
    for first in range(0, len(reads), 3):
        chat.use(*reads[first : first + 3], parallel=True, saying="Reading the changed files.")
    if crashes:
        run.crashed = True
        return run
    if not any(chat.use(_test(random, package)) for _ in range(2)):
        chat.fail("ReviewAborted: the tests could not be run")
        return run
    if package == "catalog":
        chat.delegate(
            "audit_security",
            "security-auditor",
            IN_HOUSE_MODEL,
            system="Find ways in which user input can reach a query, a shell or a page.",
            task=code,
            answer="High: `name` reaches the query unescaped.",
        )
    error = maybe_error(random, 0.01, "HTTP 422 from git.example: pull request #{pr} is closed", pr=number)
    chat.use(Call("post_review", {"body": finding}, {"state": "changes_requested"}, 0.5, error))
    chat.answer(f"One change is needed. {finding}")
    run.judge("helpfulness", 0.84 if model is MODEL else 0.67, share=0.7)
    return run


def _read(random: Random, package: str, code: str, n: int) -> Call:
    name = FILES[n % len(FILES)]
    path = f"{package}/{name}.py" if n < len(FILES) else f"tests/{package}/test_{name}.py"
    error = maybe_error(random, 0.006, "FileNotFoundError: [Errno 2] No such file or directory: '{path}'", path=path)
    text = f'"""{name.capitalize()} of the {package} package."""\n' if n else code
    return Call("read_file", {"path": path}, text, 0.2, error, tokens=random.randint(400, 1600))


def _test(random: Random, package: str) -> Call:
    error = maybe_error(random, 0.1, *TEST_ERRORS)
    return Call("run_tests", {"path": f"tests/{package}"}, f"{10 * len(package) + 3} passed", 7, error, tokens=150)

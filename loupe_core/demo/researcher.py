"""`market-researcher` writes briefs from web pages. It sends a long prompt again and again, with no cache."""

from datetime import datetime
from random import Random

from loupe_core.demo.script import Call, Conversation, Model, Run, maybe_error, tool_schema

MODEL = Model("gpt-4o", seconds=2.6)
CHECKER_MODEL = Model("gpt-4o-mini", seconds=1.1)
SYSTEM = (
    "The time is {now:%Y-%m-%d %H:%M:%S}. You write market briefs for Fernhill Outdoor, an invented shop. Search, "
    "read at least two sources, and give figures with their source. The style guide and the catalogue follow. […]"
)
TOOLS = [
    tool_schema("web_search", "Search the web.", "query"),
    tool_schema("fetch_page", "Fetch a page as text.", "url"),
    tool_schema("check_facts", "Have a claim checked.", "task"),
]
# The question, what to search for, and the invented finding.
TOPICS = [
    (
        "What do rivals charge for a two-person tent?",
        "two-person tent prices",
        "The median price is $310, up 6% in a year.",
    ),
    ("Is demand for trail shoes still growing?", "trail shoe sales", "Sales grew 11% last year, most of it online."),
    (
        "Which rivals offer repairs, and at what price?",
        "outdoor gear repair",
        "Four of nine do; a new zip costs about $35.",
    ),
    ("Should we rent out camping gear?", "camping gear rental", "Rentals break even after about nine weekends."),
]
SITES = ["gear-review.example", "trade-weekly.example", "retail-data.example", "trail-forum.example"]
FETCH_ERRORS = (
    "HTTPStatusError: 403 Forbidden for url '{url}'",
    "ConnectTimeout: no connection to {site} after 10 s",
    "UnicodeDecodeError: 'utf-8' codec can't decode byte 0x92 in position {n}: invalid start byte",
)


def research_run(random: Random, start: datetime, *, new_prompt: datetime | None = None) -> Run:
    question, query, finding = random.choice(TOPICS)
    analyst = f"analyst-{random.randint(1, 4)}"
    run = Run(random, "market-researcher", start, analyst, f"{analyst}-{start:%m%d}", "0.9.0", tags=["brief"])
    run.prompt = ("brief", "3" if new_prompt and start >= new_prompt else "2")
    run.attributes = {"team": "marketing", "tenant.id": "fernhill-uk"}
    chat = Conversation(run, MODEL, system=SYSTEM.format(now=start), task=question, prompt_tokens=5200, tools=TOOLS)

    pages = {site: f"https://{site}/{query.replace(' ', '-')}" for site in random.sample(SITES, random.randint(2, 3))}
    throttled = maybe_error(random, 0.03, "HTTP 429 from search.example: quota exceeded, retry in {n} s")
    for error in [throttled, None] if throttled else [None]:
        chat.use(Call("web_search", {"query": query}, list(pages.values()), 0.9, error, tokens=300))
    chat.use(*(_fetch(random, site, url, finding) for site, url in pages.items()), parallel=True)
    if random.random() < 0.025:
        size = random.randint(129_000, 190_000)
        chat.fail(f"BadRequestError: the messages have {size} tokens; the limit is 128000", in_model_call=True)
        return run
    if random.random() < 0.3:
        system = "Say whether the sources support the claim."
        chat.delegate("check_facts", "fact-checker", CHECKER_MODEL, system=system, task=finding, answer="Supported.")
    chat.answer(f"{finding}\n\nSources: {', '.join(pages)}")
    run.judge("faithfulness", 0.8, share=0.5)
    return run


def _fetch(random: Random, site: str, url: str, finding: str) -> Call:
    error = maybe_error(random, 0.13, *FETCH_ERRORS, url=url, site=site)
    text = f"From this year's survey by {site}: {finding} […]"
    return Call("fetch_page", {"url": url}, text, 1.6, error, tokens=random.randint(900, 2600))

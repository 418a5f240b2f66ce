"""`support-bot` answers a shop's customers. It changes model, and later its refunds begin to be refused."""

from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from random import Random

from loupe_core.demo.script import Call, Conversation, Model, Run, maybe_error, tool_schema

OLD_MODEL = Model("gpt-4.1-mini", seconds=0.9)
NEW_MODEL = Model("gpt-4.1", seconds=1.35)
SYSTEM = (
    "You are the support assistant of Fernhill Outdoor, an invented shop. Look the order up before you answer. "
    "Refund damaged goods up to $200 yourself, and hand anything else to a person. Be brief and kind."
)
TOOLS = [
    tool_schema("get_order", "Look up an order.", "order_id"),
    tool_schema("track_parcel", "Ask the carrier where an order is.", "order_id"),
    tool_schema("search_help", "Search the help centre.", "query"),
    tool_schema("issue_refund", "Refund an order in full.", "order_id", "reason"),
]
# The shop's storefronts. One that is listed twice has twice the customers.
TENANTS = ["fernhill-uk", "fernhill-uk", "fernhill-uk", "fernhill-de", "fernhill-de", "fernhill-no", "trailhead-outlet"]
SESSION_GAP = timedelta(minutes=10)
GOODS = [("rain jacket", 129), ("camp stove", 64), ("head torch", 38), ("sleeping bag", 189), ("day pack", 85)]
QUESTIONS = [
    (
        "Can I return boots that I have worn once?",
        "returns worn footwear",
        "Footwear worn indoors can be returned within 60 days.",
    ),
    ("Do you ship to Norway?", "international shipping", "We ship to 31 countries, Norway included, in 5 to 8 days."),
    ("How do I wash a down jacket?", "washing down", "Wash at 30 °C with down soap, then tumble dry on low."),
    ("¿Puedo pagar con una tarjeta regalo?", "gift card payment", "Gift cards work online and never expire."),
]
CARRIER_ERRORS = (
    "ReadTimeout: carrier.example did not answer in 5 s (request {hex})",
    "HTTP 503 from carrier.example: maintenance, retry in {n} s",
    "KeyError: 'estimated_delivery'",
)
ORDER_ERRORS = ("OperationalError: connection pool exhausted after {n} ms", "OrderNotFound: no order {order}")
NEW_REFUND_ERROR = "HTTP 403 from payments.example: API key lacks scope refunds:write (request {hex})"
RATE_LIMIT = "RateLimitError: 429 Rate limit reached for {model}. Please try again in {n}s."
APOLOGY = "I'm sorry, I can't do that right now. I have passed your message to a colleague, who will write today."


def support_run(
    random: Random, start: datetime, *, swap: datetime, refunds_break: datetime, loops: bool = False
) -> Run:
    release = "2.3.0" if start < swap else "2.4.0" if start < refunds_break else "2.4.1"
    customer = random.randint(1, 400)
    run = Run(random, "support-bot", start, f"customer-{customer}", f"chat-{customer}-{start:%m%d}", release)
    if random.random() < 0.05:
        run.environment = "staging"
    model = OLD_MODEL if start < swap else NEW_MODEL
    # Few enough orders that the same question is asked of both models.
    number = random.randrange(60)
    order, (item, price) = f"FH-{48200 + 7 * number}", GOODS[number % len(GOODS)]
    question, query, article = random.choice(QUESTIONS)
    topic = "delivery" if loops else random.choice(["delivery", "delivery", "refund", "refund", "question"])
    run.tags.append(topic)
    task = {
        "delivery": f"Where is my {item}? The order number is {order}.",
        "refund": f"The {item} from order {order} arrived damaged. Can I have my money back?",
        "question": question,
    }[topic]
    chat = Conversation(run, model, system=SYSTEM, task=task, prompt_tokens=820, tools=TOOLS)
    found = {"order_id": order, "item": item, "total_usd": price, "status": "shipped"}
    lookup = Call("get_order", {"order_id": order}, found, 0.25, maybe_error(random, 0.015, *ORDER_ERRORS, order=order))

    if loops:
        _loop(chat, order)
    elif error := maybe_error(random, 0.015, RATE_LIMIT, model=model.name):
        chat.fail(error, in_model_call=True)
    elif topic == "delivery":
        _delivery(chat, lookup, order, item)
    elif topic == "refund":
        _refund(chat, lookup, order, price, broken=start >= refunds_break)
    else:
        chat.use(_search(query, article))
        chat.answer(f"{article} Is there anything else I can help with?")
    if run.environment == "staging" and random.random() < 0.3:
        _record_calls_twice(run)
    run.prompt = ("support", "v12")
    run.attributes = {"team": "support", "tenant.id": TENANTS[customer % len(TENANTS)]}
    _judge(run, 0.76 if model is OLD_MODEL else 0.87)
    return run


def join_sessions(runs: list[Run]) -> None:
    """A run that starts soon after another is the same customer's next message."""
    for earlier, later in pairwise(sorted(runs, key=lambda run: run.steps[0].start)):
        if timedelta() < later.steps[0].start - earlier.steps[0].end < SESSION_GAP:
            later.user, later.session, later.attributes = earlier.user, earlier.session, earlier.attributes
            later.environment = earlier.environment


def _judge(run: Run, usual: float) -> None:
    if answer := run.steps[0].output:
        correctness = 0.35 if answer == APOLOGY else usual
        run.judge("correctness", correctness, share=0.4)
        if (random := run.random_for("thumb")).random() < 0.2:
            run.scores["thumbs_up"] = random.random() < correctness


def _search(query: str, article: str) -> Call:
    return Call("search_help", {"query": query}, article, 0.15, tokens=600, embeds="text-embedding-3-small")


def _delivery(chat: Conversation, lookup: Call, order: str, item: str) -> None:
    def tracking(failure_rate: float) -> Call:
        error = maybe_error(chat.run.random, failure_rate, *CARRIER_ERRORS)
        result = {"status": "in transit", "last_seen": "Leeds depot", "days_left": 2}
        return Call("track_parcel", {"order_id": order}, result, 2.5 if error else 0.8, error)

    # One reply asks for both tools, and this agent runs them one after the other.
    first = tracking(0.11)
    chat.use(lookup, first)
    if not first.error or chat.use(tracking(0.3), saying="The carrier did not answer. Trying once more."):
        chat.answer(f"Your {item} has reached the Leeds depot and should be with you in two days.")
    else:
        chat.answer(APOLOGY)


def _refund(chat: Conversation, lookup: Call, order: str, price: int, *, broken: bool) -> None:
    random = chat.run.random
    if not chat.use(lookup):
        chat.answer(APOLOGY)
        return
    if chat.model is NEW_MODEL and random.random() < 0.6:
        chat.use(_search("refund policy damaged goods", "Damaged goods are refunded in full, with no return needed."))
    error = maybe_error(random, 0.22 if broken else 0, NEW_REFUND_ERROR) or maybe_error(
        random, 0.02, "HTTP 409 from payments.example: order {order} is already refunded", order=order
    )
    arguments = {"order_id": order, "reason": "damaged in transit"}
    refunded = chat.use(Call("issue_refund", arguments, {"refunded_usd": price}, 0.6, error))
    chat.answer(
        f"I'm sorry about that. I have refunded ${price}; it will arrive in 3 to 5 days." if refunded else APOLOGY
    )


def _loop(chat: Conversation, order: str) -> None:
    for _ in range(20):
        chat.use(Call("track_parcel", {"order_id": order}, {"status": "pending", "hint": "try again"}, 0.8))
    chat.fail("MaxTurnsExceeded: no answer after 20 turns")


def _record_calls_twice(run: Run) -> None:
    """As happens when both a framework and the model's client are instrumented."""
    margin = timedelta(milliseconds=1)
    for idx, step in enumerate(run.steps[:]):
        if step.kind == "llm":
            run.steps.append(replace(step, parent=idx, start=step.start + margin, end=step.end - margin, echo=True))

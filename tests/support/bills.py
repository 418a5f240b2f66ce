"""Synthetic pages of OpenAI's and Anthropic's cost and usage APIs. A page is given as results by day of November."""

from datetime import UTC, datetime, timedelta


def _midnight(day):
    return datetime(2026, 10, 31, tzinfo=UTC) + timedelta(days=day)


def openai_cost(line_item, usd, **fields):
    amount = {"value": usd, "currency": "usd"}
    return {"object": "organization.costs.result", "amount": amount, "line_item": line_item, **fields}


def openai_usage(model, input_tokens, output_tokens, **fields):
    counts = {"input_tokens": input_tokens, "output_tokens": output_tokens, "num_model_requests": 1}
    return {"object": "organization.usage.completions.result", "model": model, **counts, **fields}


def openai_page(days, *, has_more=False):
    def bucket(day, results):
        start, end = (int(_midnight(one).timestamp()) for one in (day, day + 1))
        return {"object": "bucket", "start_time": start, "end_time": end, "results": results}

    return {"object": "page", "data": [bucket(*one) for one in days.items()], "has_more": has_more}


def anthropic_page(days, *, has_more=False):
    def bucket(day, results):
        start, end = (f"{_midnight(one):%Y-%m-%dT%H:%M:%SZ}" for one in (day, day + 1))
        return {"starting_at": start, "ending_at": end, "results": results}

    return {"data": [bucket(*one) for one in days.items()], "has_more": has_more}

"""One key for the names that bills and traces give to the same model."""

import re
from functools import lru_cache

# A gateway's or a cloud's prefix, a fine-tune's owner, a snapshot's date, and other suffixes that name no other model.
_DECORATION = re.compile(
    r"^.*/|^([a-z]+\.){1,2}(?=[a-z])|(?<!^ft):[\w-]*:.*|[-@ ]20\d\d-?\d\d-?\d\d|-v\d(:\d+)?$|-latest$|\[\w+\]$"
    r"|(?<=[a-z])-(0\d{2,3}|1[0-2]\d\d)$"
)


@lru_cache(maxsize=4096)
def model_key(name: str) -> str:
    """`Claude Haiku 3.5` and `us.anthropic.claude-3-5-haiku-20241022-v1:0` are both `claude haiku 3 5`.

    Snapshots share a key, because a trace often has the alias that was asked for, and the bill the snapshot.
    """
    parts = re.findall(r"\d+[a-z]*|[^\W\d_]+", _DECORATION.sub("", name.strip().lower()))
    words, numbers = (part for part in parts if part[0].isalpha()), [part for part in parts if part[0].isdigit()]
    return " ".join([*sorted(words), *(numbers[:-1] if numbers[1:] == ["0"] else numbers)]) or name

"""An error's signature: its message without what differs from one occurrence to the next."""

from http import HTTPStatus

import polars as pl

LONGEST = 300
_KEEP = "\x00"  # Put before a word to shield it from the number mask: these patterns have no look-behind.

_STACKS = (
    (r"\x1b\[[0-9;]*m|[\r\x00]", ""),
    (r"(?m)^ *\| ", ""),  # The margin of an exception group.
    # Python: the last exception. LangChain sets blank lines between the frames.
    (r'(?s)^(?:.*\n)?[ \t]*File "[^\n]*", line [^\n]*(?:\n[ \t][^\n]*|\n)*\n(\S)', "${1}"),
    (r"(?s)\n\s+(?:at \S|\+-{8}).*|\n\s*goroutine \d+ \[.*", ""),  # JavaScript, Java, .NET and Go: the first.
)

_BEFORE_STATUS = r"(?:http(?:/[\d.]+)?(?: ?error)?|status(?:[ _]?code)?|error code|\w*(?:api|limit|status)error)"
_AFTER_STATUS = "|".join(["Client Error", "Server Error", *(status.phrase for status in HTTPStatus if status >= 400)])
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_EXTENSIONS = "csv|docx?|html?|jpe?g|jsonl?|log|md|parquet|pdf|png|py|sql|tmp|toml|ts|txt|xlsx?|xml|ya?ml|zip"
_PART = r"[\w.@%+~-]+"
_MASKS = (
    (r"""[a-zA-Z][a-zA-Z0-9+.-]*://[^\s'"<>]*[^\s'"<>.,:;)\]]""", "<url>"),
    (r"[\w.+-]+@[\w-]+(?:\.[a-zA-Z][\w-]*)+", "<email>"),
    (r"""(['"])(?:[A-Za-z]:[\\/]|\\\\|[~.]{0,2}/)[^'"\n]+(['"])""", "${1}<path>${2}"),
    (r"""(^|[\s(=\[:])(?:[A-Za-z]:[\\/]|\\\\|[~.]{0,2}/)[^\s'"<>]*[^\s'"<>.,:;)\]]""", "${1}<path>"),
    (rf"(?:{_PART}[\\/])+{_PART}\.[a-zA-Z]\w*|(?:{_PART}[\\/]){{2,}}{_PART}|{_PART}\.(?:{_EXTENSIONS})\b", "<path>"),
    # An HTTP status, an exit status and the name of an exception are the cause itself.
    (rf"(?i)\b({_BEFORE_STATUS}\W{{1,4}})([45]\d\d)\b", f"${{1}}{_KEEP}${{2}}"),
    (rf"(^|[\s('])([45]\d\d:? (?:{_AFTER_STATUS}))", f"${{1}}{_KEEP}${{2}}"),
    (r"\b((?:returned|answered|responded with) )([45]\d\d(?:$|[.:,;]\s|\.$| for | from ))", f"${{1}}{_KEEP}${{2}}"),
    (r"(?i)\b(exit(?:ed with)? (?:code|status):? )(\d{1,3})\b", f"${{1}}{_KEEP}${{2}}"),
    (r"\b([A-Z][A-Za-z]*[0-9][A-Za-z0-9]*(?:Error|Exception))\b", f"{_KEEP}${{1}}"),
    # Numbers and ids share one mask, since a random id is now and then all digits, or has none.
    (r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[a-f]{6,}\b", "0"),
    (r"-[b-df-hj-np-z2-9]{8,10}-[b-df-hj-np-z2-9]{5}\b", "-0"),  # The end of a Kubernetes pod's name.
    (r"\b([a-z]{2,8}[_-])[A-Za-z]{16,}\b", "${1}0"),
    (rf"(^|[^A-Za-z0-9{_KEEP}])[A-Za-z]*[0-9][A-Za-z0-9]*", "${1}<n>"),
    (rf"\b(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?(?:<n> )?{_MONTH} +<n>", "<n>"),
    (r"(^|[\s(=\[])-<n>|<n>(?:(?:[-+.:/_ ]|::|, ?)<n>)+", "${1}<n>"),
    (r"-<n>(?:[.,]<n>)+|<n>(?:[.,]<n>)+", "<n>"),
    (_KEEP, ""),
    (r"\s+", " "),
)


def exception(error: pl.Expr) -> pl.Expr:
    """The error without its stack trace, and no longer than is worth reading."""
    return _rewrite(error, _STACKS).str.strip_chars().str.slice(0, 10 * LONGEST)


def signature(message: pl.Expr) -> pl.Expr:
    """Mask the numbers, ids, paths and addresses in an `exception`."""
    return _rewrite(message, _MASKS).str.slice(0, LONGEST).str.strip_chars()


def _rewrite(text: pl.Expr, rules: tuple[tuple[str, str], ...]) -> pl.Expr:
    for pattern, replacement in rules:
        text = text.str.replace_all(pattern, replacement)
    return text

"""An error's signature: its message, without the parts that differ between occurrences.

The store's sums hold signatures, so a change here needs a higher `ASSEMBLER_VERSION`.
"""

from http import HTTPStatus

import polars as pl

LONGEST = 300
_KEEP = "\x00"  # Put before digits to protect them from the number mask: these patterns have no look-behind.

_STACKS = (
    (r"\x1b\[[0-9;]*m|[\r\x00]", ""),
    (r"(?m)^ *\| ", ""),  # The margin of an exception group.
    # Python: keep the last exception. LangChain puts blank lines between the frames.
    (r'(?s)^(?:.*\n)?[ \t]*File "[^\n]*", line [^\n]*(?:\n[ \t][^\n]*|\n)*\n(\S)', "${1}"),
    (r"(?s)\n\s+(?:at \S|\+-{8}).*|\n\s*goroutine \d+ \[.*", ""),  # JavaScript, Java, .NET and Go: keep the first.
)

_HTTP_ERRORS = [status for status in HTTPStatus if status >= 400]
_STATUS = "|".join(["499", r"52\d", *(str(status.value) for status in _HTTP_ERRORS)])  # Proxies add the first two.
_PHRASE = "|".join(["Client Error", "Server Error", *(status.phrase for status in _HTTP_ERRORS)])
_HTTP = r"http(?:/[\d.]+)?(?: ?error|exception)?|status(?:[ _]?code)?|error code|\w*(?:api|limit|status)error"
_KIND_OF_CODE = "error|err|status|exit|return|response|result|close|g?rpc|with"
# What follows a code and not a quantity or a longer number: the end, punctuation, or a word that is no unit.
_END = r"""(?:$|["')\]}]|[.,:;](?:\s|$)|,"|\s+(?:[-(\[{]|(?:for|from|on|at|in|when|while|after|status|error)\b))"""

# Numbers that are the cause itself. Each pattern has the text before the number as its first group.
_CODES = (
    rf"(?i)\b((?:{_HTTP})\W{{1,4}})([45]\d\d\b)",
    rf"(^|[\s('])([45]\d\d:? (?:{_PHRASE}))",
    rf"(?i)(^|\b(?:(?:runtime)?error|exception|failed|with|got|received|returned|answered|response):? )"
    rf"((?:{_STATUS}){_END})",
    rf"((?:^|\s)[(\[])((?:{_STATUS})[)\]])",
    r"(?i)\b((?:errno|winerror|sqlstate|signal|os error|exit(?:ed with)? (?:code|status))\W{1,4})(\d\w{0,4}\b)",
    rf"(?i)\b((?:error|exit|exited|exited with|status:?) -?)(\d{{1,3}}{_END})",
    # "code" alone or in "error code", but not in "zip code".
    rf"""(?i)((?:^|[^\w\s]\s*|\b(?:{_KIND_OF_CODE})[ _]?)code["']?\s*[:= ]\s*["']?-?)(\d{{1,5}}\b)""",
    r"(?i)\b((?:code|rc|status)=-?)(\d{1,3}\b)",
    r"\b((?:ORA|PLS|TNS)-)(\d{5}\b)",
)
# Names in the program that contain digits, split before the first digit. A missing key is often an id, as in
# 'user48', so it is kept only if its number is one digit or a size in bits.
_NAMES = (
    r"\b([A-Z][A-Za-z]*)(\d[A-Za-z0-9]*(?:Error|Exception)\b)",
    r"""(KeyError: ['"][A-Za-z_]*[A-Za-z])((?:\d|16|32|64|128|256|384|512)(?:_[A-Za-z_]+)?['"])""",
    r"""\b((?:attribute|argument|module named|NameError: name|column|field|reading) ['"][A-Za-z_.]+)(\d\w*['"])""",
)

_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_EXTENSIONS = "csv|docx?|html?|jpe?g|jsonl?|log|md|parquet|pdf|png|py|sql|tmp|toml|ts|txt|xlsx?|xml|ya?ml|zip"
_PART = r"[\w.@%+~-]+"
_MASKS = (
    (r"""[a-zA-Z][a-zA-Z0-9+.-]*://[^\s'"<>]*[^\s'"<>.,:;)\]]""", "<url>"),
    (r"[\w.+-]+@[\w-]+(?:\.[a-zA-Z][\w-]*)+", "<email>"),
    (r"""(['"])(?:[A-Za-z]:[\\/]|\\\\|[~.]{0,2}/)[^'"\n]+(['"])""", "${1}<path>${2}"),
    (r"""(^|[\s(=\[:])(?:[A-Za-z]:[\\/]|\\\\|[~.]{0,2}/)[^\s'"<>]*[^\s'"<>.,:;)\]]""", "${1}<path>"),
    (rf"(?:{_PART}[\\/])+{_PART}\.[a-zA-Z]\w*|(?:{_PART}[\\/]){{2,}}{_PART}|{_PART}\.(?:{_EXTENSIONS})\b", "<path>"),
    *((pattern, f"${{1}}{_KEEP}${{2}}") for pattern in (*_CODES, *_NAMES)),
    # Numbers and ids share one mask, because a random id sometimes has only digits, or none.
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
    """The error without its stack trace, cut to a readable length."""
    return _rewrite(error, _STACKS).str.strip_chars().str.slice(0, 10 * LONGEST)


def signature(message: pl.Expr) -> pl.Expr:
    """Mask the numbers, ids, paths and addresses in an `exception`."""
    return _rewrite(message, _MASKS).str.slice(0, LONGEST).str.strip_chars()


def _rewrite(text: pl.Expr, rules: tuple[tuple[str, str], ...]) -> pl.Expr:
    for pattern, replacement in rules:
        text = text.str.replace_all(pattern, replacement)
    return text

"""What Loupe refuses to read. Each limit is far above real use, and `docs/formats.md` states it."""

MIB = 2**20

RECORD_BYTES = 256 * MIB  # One line, document, array element or protobuf message, after decompression.
RECORD_VALUES = 25_000_000  # Keys and values in one JSON record. Their number, not the bytes, decides the memory use.
CSV_ROW_BYTES = 64 * MIB
NESTING = 1000  # Python's own decoders stop at about this depth.
BAD_RECORDS_IN_A_ROW = 100_000
ZIP_FILES = 100_000
ZIP_RATIO = 200  # Unpacked size over packed size. It applies to archives that unpack to more than RECORD_BYTES.

TOKENS = 10**9  # In one step.
COST_USD = 100_000

TOO_LARGE = f"the record is larger than the limit of {RECORD_BYTES // MIB} MiB; export it in smaller pieces"
TOO_MANY_VALUES = f"the record holds more than the limit of {RECORD_VALUES:,} values; export it in smaller pieces"
TOO_MANY_REFUSED = f"{BAD_RECORDS_IN_A_ROW:,} records in a row were refused, so the rest of the file was not read"
TOO_DEEP = f"the JSON is nested deeper than the limit of about {NESTING:,} levels; store such a value as a string"
ROW_TOO_LARGE = f"the row is larger than the limit of {CSV_ROW_BYTES // MIB} MiB, or has a quote that never closes"
ZIP_TOO_MANY_FILES = f"the zip archive has more than the limit of {ZIP_FILES:,} files; unpack it first"
ZIP_TOO_LARGE = f"the zip archive unpacks to more than the limit of {ZIP_RATIO} times its size; unpack it first"


class OverLimit(ValueError):
    """A record past one of the limits. The message is one of the above."""

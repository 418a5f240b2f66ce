"""Agent Loupe's recorder: one file, standard library only. Copy it into your project, or import it from `loupe_core`.

    client = wrap_openai(OpenAI())

    @trace_step
    def get_weather(city): ...

    with run("trip-planner", out="traces/"):
        ...

Then open the traces with `loupe serve traces`. Outside a run nothing is recorded. A fault in recording, such as a
full disk, is a warning from the `loupe` logger and never an exception in the agent.
"""

import dataclasses
import functools
import inspect
import itertools
import json
import logging
import math
import mmap
import numbers
import os
import threading
import uuid
import weakref
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from pathlib import Path, PurePath
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple, ParamSpec, TypeVar, get_args, overload

__all__ = ["run", "score", "step", "trace_step", "wrap_anthropic", "wrap_openai"]

_Kind = Literal["llm", "tool", "agent", "retrieval", "other"]
_Json = dict[str, Any]
_Client = TypeVar("_Client")
_Value = TypeVar("_Value")
_Options = ParamSpec("_Options")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Body = Generator[_Value, BaseException | None, None]


class _Block(AbstractContextManager[_Value]):
    def __init__(self, body: _Body[_Value]) -> None:
        self._body = body

    def __enter__(self) -> _Value:
        return next(self._body)

    def __exit__(self, _type: object, exception: BaseException | None, _traceback: object) -> None:
        with suppress(StopIteration):
            self._body.send(exception)


def _block(body: Callable[_Options, _Body[_Value]]) -> Callable[_Options, _Block[_Value]]:
    """Like `contextmanager`, but `yield` returns the exception unchanged.

    `contextmanager` sets an attribute on the exception, which fails if that is a frozen dataclass.
    """
    return functools.wraps(body)(lambda *args, **kwargs: _Block(body(*args, **kwargs)))


@_block
def run(
    name: str,
    *,
    out: str | os.PathLike[str] = "runs.jsonl",
    tags: Iterable[str] = (),
    content: bool = True,
    service: str | None = None,
    environment: str | None = None,
    release: str | None = None,
    session: str | None = None,
    user: str | None = None,
    attributes: Mapping[str, Any] | None = None,
) -> _Body[str]:
    """Record the steps inside the block as one run, and yield its id.

    `name` is the agent that reports group by. `out` is a file to append to, or a folder (one that exists, or a path
    with no suffix), which gets one file for each process. `content=False` leaves out all inputs and outputs.
    `attributes`, such as `{"tenant": "acme"}`, are what you want to filter and group runs by.
    """
    current = _process().last_run = _Run(out, content=content)
    labels = {"service": service, "environment": environment, "release": release, "session": session, "user": user}
    start = {"type": "run_start", "id": current.id, "name": name, "started_at": _now()}
    current.write(
        start | {"tags": [tags] if isinstance(tags, str) else list(tags)} | _stated(labels | {"attributes": attributes})
    )
    with _at(_Position(current, None)):
        exception = yield current.id
    current.end(_describe(exception))


@_block
def step(kind: _Kind, name: str, input: Any = None) -> _Body[_Json]:
    """Record the block as a step, below the step that it is in.

    Yields a dict in which to set `output`, `error`, `model`, `provider`, `cost_usd`, and either token counts such as
    `input_tokens` or the provider's own `usage` object. Any other key is kept as an attribute.
    """
    position = _position()
    if position is None:
        yield {}
        return
    current = _Step(position, kind, name, input)
    with _at(current.inside):
        exception = yield current.record
    current.end(exception)


def score(
    name: str,
    value: float | bool | str,
    run_id: str | None = None,
    *,
    comment: str | None = None,
    out: str | os.PathLike[str] | None = None,
) -> None:
    """Record a number, a boolean or a label such as "pass" for the current step or run, or for the run `run_id`.

    A second score of the same name replaces the first. Outside a run, it is written to `out`, or else to where the
    last run of this process was written.
    """
    position = _position()
    if run_id is None and position is None:
        _warn_once("Loupe cannot record a score outside a run: pass run_id")
        return
    writer = position.run if position else _process().last_run
    if writer is None or out is not None:
        writer = _Run(out or "runs.jsonl", content=writer.content if writer else True)
    target = (
        {"run_id": position.run.id, "idx": position.parent_idx} if position and run_id is None else {"run_id": run_id}
    )
    details = {"name": name, "value": value, "comment": comment if writer.content else None, "at": _now()}
    writer.write({"type": "score"} | _stated(target | details))


@overload
def trace_step(kind: _Function, /) -> _Function: ...
@overload
def trace_step(kind: _Kind = "tool", name: str | None = None) -> Callable[[_Function], _Function]: ...
def trace_step(kind: Any = "tool", name: str | None = None) -> Any:
    """Record each call of a function, coroutine function or generator as a step, with its arguments and result."""
    if callable(kind) or isinstance(kind, classmethod):
        return _traced(kind, "tool", name)
    return lambda function: _traced(function, kind, name)


def wrap_openai(client: _Client) -> _Client:
    """Record the completion, Responses and embedding calls of an OpenAI client. Returns the same client."""
    return _wrap(client, "openai", _OPENAI_CALLS)


def wrap_anthropic(client: _Client) -> _Client:
    """Record the Messages calls of an Anthropic client. Returns the same client."""
    return _wrap(client, "anthropic", _ANTHROPIC_CALLS)


# Writing

_MAX_DEPTH = 64
_MAX_REVISITS = 10_000  # In one value. Objects that point at each other can be reached by very many paths.
_MAX_YIELDS = 10_000  # Kept as a generator's output; an endless one must not fill the memory.
_STEP_FIELDS = {
    *("input", "output", "error", "model", "provider", "service_tier", "cost_usd", "unbilled", "attributes"),
    *("usage", "input_tokens", "output_tokens", "reasoning_tokens", "web_searches"),
    *(f"{side}_{medium}_tokens" for side in ("input", "output") for medium in ("audio", "image", "video")),
    *("cache_read_audio_tokens", "cache_read_image_tokens"),
    *("cache_read_tokens", "cache_write_tokens", "cache_write_1h_tokens"),
}


class _Process:
    """The state of one process. A forked child gets its own."""

    def __init__(self) -> None:
        self.file_name = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:12]}.jsonl"
        self.lock = threading.RLock()  # Re-entrant: the garbage collector may close a dropped stream during a write.
        # Step numbers for a run that a parent process started. They start high, because the parent counts from 0. Loupe
        # reads any idx below 2**53.
        self.indexes = itertools.count((1 << 51) + uuid.uuid4().int % (1 << 51))
        self.last_run: _Run | None = None


_processes: dict[int, _Process] = {}


def _process() -> _Process:
    return _processes.get(os.getpid()) or _processes.setdefault(os.getpid(), _Process())


def _append(path: Path, line: bytes) -> None:
    """Append in one system call, so that lines from several processes do not mix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with _process().lock, path.open("a+b", buffering=0) as file:
        if file.write(line) != len(line):
            raise OSError("only a part of the record was written")
        # A full disk or a kill may have left half a line before this one. If so, write the line again. Check after the
        # write: before it, half a line could be one that another process is still writing.
        if file.seekable() and (start := file.tell() - len(line)) > 0:
            file.seek(start - 1)
            if file.read(1) != b"\n":
                file.write(line)


@functools.lru_cache(maxsize=100)
def _warn_once(message: str) -> None:
    logging.getLogger("loupe").warning(message)


@contextmanager
def _never_failing(action: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        _warn_once(f"Loupe could not {action}: {_describe(error)}")


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _stated(values: Mapping[str, Any]) -> _Json:
    return {key: value for key, value in values.items() if value is not None}


def _describe(exception: BaseException | None) -> str | None:
    """The error text for an exception. A closed generator and a clean exit are not errors."""
    if isinstance(exception, GeneratorExit | None) or (isinstance(exception, SystemExit) and not exception.code):
        return None
    with suppress(Exception):
        if text := str(exception):
            return f"{type(exception).__name__}: {text}"
    return type(exception).__name__


def _copy(value: Any) -> Any:
    """A deep copy that JSON can hold. It never raises, and consumes no iterator."""
    seen: dict[int, Any] = {}  # Holding the objects keeps their ids from being used again.
    revisits = itertools.count()

    def copy(value: Any, ancestors: tuple[int, ...]) -> Any:
        if value is None or type(value) in (str, bool):
            return value
        try:
            plain = _plain(value)
            if not isinstance(plain, dict | list):
                return plain
            if id(value) in ancestors or len(ancestors) > _MAX_DEPTH:
                return "<recursive>"
            if plain and id(value) in seen and next(revisits) > _MAX_REVISITS:
                return "<repeated>"
            seen[id(value)], ancestors = value, (*ancestors, id(value))
            if isinstance(plain, list):
                return [copy(item, ancestors) for item in plain]
            return {key: copy(item, ancestors) for key, item in plain.items()}
        except Exception:
            return f"<{type(value).__name__}>"

    return copy(value, ())


def _plain(value: Any) -> Any:
    """A JSON scalar, or a new list or dict whose items are still to be copied."""
    match value:
        case Enum():
            return _plain(value.value)
        case None | str() | bool():
            return value
        case numbers.Integral():  # This includes NumPy's integers. As text, a token count would be refused.
            return int(value) if int(value).bit_length() < 64 else str(value)
        case numbers.Real() | Decimal():
            return float(value) if math.isfinite(value) else str(value)
        case Mapping():
            return {str(key): item for key, item in list(value.items())}
        case list() | tuple() | set() | frozenset() | deque():
            return list(value)
        case bytes() | bytearray():
            return f"<{len(value)} bytes>"
        case date():
            return value.isoformat()
        case PurePath() | uuid.UUID():
            return str(value)
        case SimpleNamespace():
            return dict(vars(value))
    if dataclasses.is_dataclass(type(value)):  # `repr=False` is how a key or a password is kept out of logs.
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    if hasattr(type(value), "model_dump"):
        return _plain(value.model_dump(by_alias=True, warnings=False))
    return repr(value)


# Runs and steps


class _Run:
    def __init__(self, out: str | os.PathLike[str], *, content: bool) -> None:
        self.id, self.content, self.process = uuid.uuid4().hex, content, _process()
        self.indexes = itertools.count()
        self.open_calls: set[_Call] = set()
        self.has_ended = mmap.mmap(-1, 1)  # One byte, which forked children share.
        self.out, self.is_folder = Path(out), False
        with _never_failing(f"look at {out}"):
            self.out = path = self.out.expanduser().absolute()
            is_new_folder = os.fspath(out).endswith(("/", os.sep)) or not (path.suffix or path.exists())
            self.is_folder = is_new_folder or path.is_dir()

    def next_idx(self) -> int:
        return next(self.indexes if self.process is _process() else _process().indexes)

    def write(self, record: _Json) -> None:
        path = self.out / _process().file_name if self.is_folder else self.out
        with _never_failing(f"write to {path}"):
            text = json.dumps(_copy(record), ensure_ascii=False, separators=(",", ":"))
            _append(path, f"{text}\n".encode(errors="backslashreplace"))  # Half a surrogate pair stays an escape.

    def end(self, error: str | None) -> None:
        if self.process is not _process():  # A forked child also leaves the block, but only the parent ends the run.
            return
        self.has_ended[0] = 1
        for call in list(self.open_calls):
            call.write_so_far()
        end = {"type": "run_end", "id": self.id, "ended_at": _now(), "status": "error" if error else "ok"}
        self.write(end | _stated({"error": error}))


class _Position(NamedTuple):
    run: _Run
    parent_idx: int | None


_POSITION: ContextVar[_Position | None] = ContextVar("loupe_position", default=None)


def _position() -> _Position | None:
    position = _POSITION.get()
    if position and position.run.process is not _process() and position.run.has_ended[0]:
        # A pool's worker that was forked during one run may later work for other runs.
        _warn_once("Loupe does not record a process that has outlived the run it was forked in: start a run in it")
        return None
    return position


@_block
def _at(position: _Position | None) -> _Body[None]:
    before = _POSITION.get()
    token = _POSITION.set(position)
    yield
    try:
        _POSITION.reset(token)
    except ValueError:  # The block is in a generator that another task or thread has taken over.
        if _POSITION.get() is position:
            _POSITION.set(before)


class _Step:
    """A step gets its number when it starts, and is written when it ends."""

    def __init__(self, position: _Position, kind: str, name: str, input: Any) -> None:
        if kind not in get_args(_Kind):
            _warn_once(f"Loupe counts a step of kind {kind!r} as 'other': the kinds are {', '.join(get_args(_Kind))}")
        self.run, self.process, idx = position.run, _process(), position.run.next_idx()
        self.inside: _Position | None = _Position(self.run, idx)
        self.record: _Json = {"input": _copy(input) if self.run.content else None}
        self.head = {"type": "step", "run_id": self.run.id, "idx": idx, "parent_idx": position.parent_idx}
        self.head |= {"kind": kind, "name": name, "started_at": _now()}

    def __enter__(self) -> "_Step":
        return self

    def __exit__(self, _type: object, exception: BaseException | None, _traceback: object) -> None:
        self.end(exception)

    def end(self, exception: BaseException | None = None) -> None:
        if error := _describe(exception):
            self.record["error"] = error
        self.write(ended_at=_now())

    @_block
    def resumed(self) -> _Body[None]:
        """Make this the current step while a generator's body runs, but not while its consumer runs."""
        with _at(self.inside):
            yield
            self.inside = _POSITION.get()

    def yielded(self, item: Any) -> Any:
        items = self.record.setdefault("output", [])
        if len(items) < _MAX_YIELDS:
            items.append(_copy(item) if self.run.content else None)
        return item

    def write(self, *, ended_at: str) -> None:
        if self.process is not _process():  # The step started before a fork, so the parent process ends it.
            return
        with _never_failing("record a step"):
            fields = {key: value for key, value in self.record.items() if key in _STEP_FIELDS}
            others = {key: value for key, value in self.record.items() if key not in _STEP_FIELDS}
            fields["attributes"] = {**(fields.get("attributes") or {}), **others} or None
            fields["error"] = self._error()
            if not self.run.content:
                fields["input"] = fields["output"] = None
            self.run.write(self.head | {"ended_at": ended_at} | _stated(fields))

    def _error(self) -> str | None:
        error, output = self.record.get("error"), self.record.get("output")
        if not error and self.head["kind"] == "tool" and isinstance(output, Mapping):
            error = output.get("error")
        if isinstance(error, BaseException):
            return _describe(error)
        if error := _copy(error):
            return error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
        return None


def _traced(function: Any, kind: _Kind, name: str | None) -> Any:
    if isinstance(function, staticmethod | classmethod):
        return type(function)(_traced(function.__func__, kind, name))
    label: str = name or getattr(function, "__name__", type(function).__name__)

    def begin(args: tuple[Any, ...], kwargs: _Json) -> _Step | None:
        position = _position()
        return position and _Step(position, kind, label, _arguments(function, args, kwargs))

    def plain(*args: Any, **kwargs: Any) -> Any:
        current = begin(args, kwargs)
        if current is None:
            return function(*args, **kwargs)
        try:
            with current.resumed():
                result = function(*args, **kwargs)
        except BaseException as exception:
            current.end(exception)
            raise
        if inspect.iscoroutine(result):  # An async function behind a plain decorator.
            return _awaited(current, result)
        current.record["output"] = result
        current.end()
        return result

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await plain(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        current, inner = begin(args, kwargs), function(*args, **kwargs)
        return (yield from _driven(current, inner) if current else inner)

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        # Async generators have no `yield from`, so this loop is needed outside a run too.
        current, inner = begin(args, kwargs), function(*args, **kwargs)
        resume, argument = inner.asend, None
        with current or nullcontext():
            while True:
                try:
                    with current.resumed() if current else nullcontext():
                        item = await resume(argument)
                except StopAsyncIteration:
                    return
                try:
                    resume, argument = inner.asend, (yield current.yielded(item) if current else item)
                except BaseException as exception:
                    resume, argument = inner.athrow, exception

    for matches, wrapper in [
        (inspect.isasyncgenfunction, async_generator),
        (inspect.isgeneratorfunction, generator),
        (inspect.iscoroutinefunction, coroutine),
    ]:
        if matches(function):
            return functools.wraps(function)(wrapper)
    return functools.wraps(function)(plain)


async def _awaited(current: _Step, awaitable: Awaitable[Any]) -> Any:
    with current, current.resumed():
        current.record["output"] = result = await awaitable
    return result


def _driven(current: _Step, inner: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
    resume: Callable[[Any], Any] = inner.send
    argument = None
    with current:
        while True:
            try:
                with current.resumed():
                    item = resume(argument)
            except StopIteration as stop:
                return stop.value
            try:
                resume, argument = inner.send, (yield current.yielded(item))
            except BaseException as exception:
                resume, argument = inner.throw, exception


def _arguments(function: Callable[..., Any], args: tuple[Any, ...], kwargs: _Json) -> _Json:
    try:
        signature = inspect.signature(function)
        named = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):
        return {"args": args, **kwargs}
    arguments: _Json = {}
    for key, value in named.items():
        if signature.parameters[key].kind is inspect.Parameter.VAR_KEYWORD:
            arguments |= value
        elif key not in ("self", "cls"):
            arguments[key] = value
    return arguments


# Model calls. Messages are written in their provider's shape; Loupe converts them when a run is opened.

_SETTINGS = (
    *("temperature", "top_p", "seed", "max_tokens", "max_completion_tokens", "max_output_tokens"),
    *("reasoning", "reasoning_effort", "thinking", "tool_choice", "previous_response_id", "conversation"),
    *("parallel_tool_calls", "speed", "inference_geo", "frequency_penalty", "presence_penalty", "top_k"),
    *("logit_bias", "verbosity"),
)
# These hold schemas or text, which are content.
_OUTPUT_SETTINGS = (
    *("response_format", "text", "output_config", "output_format"),
    *("stop", "stop_sequences", "web_search_options"),
)
# The response headers with which gateways report their cache. LiteLLM's is sent only on a hit.
_CACHE_STATUS_HEADERS = ("cf-aig-cache-status", "helicone-cache", "x-portkey-cache-status")
_CACHE_KEY_HEADER = "x-litellm-cache-key"
# Providers that offer the same API with their own prices, by a part of their host name.
_PROVIDERS = {
    ".azure.com": "azure",
    ".amazonaws.com": "aws",
    ".googleapis.com": "google",
    "openrouter.ai": "openrouter",
    ".groq.com": "groq",
    ".together.": "together",
    ".fireworks.ai": "fireworks",
}


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _without_empty(value: Any) -> Any:
    """Most fields of a usage object are null or 0."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, item in value.items() if (kept := _without_empty(item))}


def _add_text(target: _Json, key: str, text: Any) -> None:
    if isinstance(text, str):
        target[key] = (target.get(key) or "") + text


class _Call:
    """One request to a model. A subclass for each API gathers `response`, and says what it holds."""

    kind, operation = "llm", "chat"
    prompt_keys: tuple[str, ...]

    def __init__(self, position: _Position, provider: str, body: _Json) -> None:
        prompt = {key: body[key] for key in self.prompt_keys if key in body}
        self.step = _Step(position, self.kind, f"{self.operation} {body.get('model', '')}".strip(), prompt)
        self.step.record |= {"model": body.get("model"), "provider": provider}
        settings = _SETTINGS + _OUTPUT_SETTINGS if position.run.content else _SETTINGS
        self.step.record |= _copy({key: body[key] for key in settings if key in body})
        self.position = position
        self.streams = bool(body.get("stream"))
        self.response: _Json = {}
        self.received_at = _now()
        self.written_as_of: str | None = None
        self.reading = False
        self.step.run.open_calls.add(self)

    def add_event(self, event: _Json) -> None:
        """Fold one streamed event into `response`."""

    def results(self) -> _Json:
        raise NotImplementedError

    def receive(self, value: Any) -> Any:
        with _never_failing("read a model's response"):
            self.received_at = _now()
            if self.streams:
                self.add_event(_copy(value))
            else:
                self.response = dict(_copy(value))
        return value

    def end(self, exception: BaseException | None = None) -> None:
        if self._close():
            self.step.record["error"] = _describe(exception)
            self._write(ended_at=_now(), abandoned=False)

    def abandon(self) -> None:
        if self._close():
            self.write_so_far()

    def write_so_far(self) -> None:
        """Write an unfinished stream, which may outlive its run.

        If it continues, it is written again, and the later copy counts.
        """
        if self.written_as_of != self.received_at:
            self.written_as_of = self.received_at
            self._write(ended_at=self.received_at, abandoned=True)

    def _close(self) -> bool:
        was_open = self in self.step.run.open_calls
        self.step.run.open_calls.discard(self)
        return was_open

    def _write(self, *, ended_at: str, abandoned: bool) -> None:
        record = self.step.record
        with _never_failing("read a model's response"):
            if self.response:
                stated = {key: self.response.get(key) or None for key in ("model", "service_tier")}
                stated |= {"response_id": self.response.get("id"), "usage": _without_empty(self.response.get("usage"))}
                record |= _stated(stated | self.results())
        record.pop("abandoned", None)
        if abandoned and "finish_reason" not in record:
            record["abandoned"] = True
        self.step.write(ended_at=ended_at)


class _ChatCall(_Call):
    prompt_keys: tuple[str, ...] = ("messages", "tools")

    def add_event(self, event: _Json) -> None:
        self.response |= {key: value for key, value in event.items() if value and key != "choices"}
        [whole] = self.response.setdefault("choices", [{"message": {"role": "assistant", "content": None}}])
        for choice in event.get("choices") or ():
            if not choice.get("index"):
                whole["finish_reason"] = choice.get("finish_reason") or whole.get("finish_reason")
                self._add_delta(whole["message"], choice.get("delta") or {})

    def _add_delta(self, message: _Json, delta: _Json) -> None:
        for key in ("content", "refusal", "reasoning_content", "reasoning"):
            _add_text(message, key, delta.get(key))
        for part in delta.get("tool_calls") or ():
            calls, index = message.setdefault("tool_calls", []), part.get("index")
            if part.get("id") and all(call["id"] != part["id"] for call in calls):
                index = len(calls)  # Some compatible servers leave the index out, or always say 0.
            while len(calls) <= (index or 0):
                calls.append({"id": part.get("id"), "type": "function", "function": {"name": "", "arguments": ""}})
            function = calls[-1 if index is None else index]["function"]
            function["name"] = _dig(part, "function", "name") or function["name"]
            _add_text(function, "arguments", _dig(part, "function", "arguments"))

    def results(self) -> _Json:
        choice = (self.response.get("choices") or [{}])[0]
        message = {key: value for key, value in (choice.get("message") or {}).items() if value and key != "parsed"}
        usage = self.response.get("usage")
        if self.streams and choice.get("finish_reason") and not usage:
            _warn_once('Loupe saw no token counts in a stream: pass stream_options={"include_usage": True}')
        given, written, total = (_dig(usage, f"{part}_tokens") for part in ("prompt", "completion", "total"))
        if given and total:  # Some compatible servers include reasoning only in the total.
            written = max(written or 0, total - given)
        return {
            "output": {"role": "assistant", "content": None} | message,
            "finish_reason": choice.get("finish_reason"),
            "input_tokens": given,
            "output_tokens": written,
            "cache_read_tokens": _dig(usage, "prompt_tokens_details", "cached_tokens"),
            "cache_write_tokens": _dig(usage, "prompt_tokens_details", "cache_write_tokens"),
            "reasoning_tokens": _dig(usage, "completion_tokens_details", "reasoning_tokens"),
        }


class _TextCall(_ChatCall):
    operation = "text_completion"
    prompt_keys = ("prompt",)

    def add_event(self, event: _Json) -> None:
        choices = [choice | {"delta": {"content": choice.get("text")}} for choice in event.get("choices") or ()]
        super().add_event(event | {"choices": choices})

    def results(self) -> _Json:
        for choice in self.response.get("choices") or ():
            choice.setdefault("message", {"content": choice.get("text")})
        return super().results()


class _ResponsesCall(_Call):
    prompt_keys = ("instructions", "input", "tools")

    def add_event(self, event: _Json) -> None:
        items = self.response.setdefault("output", [])
        if response := event.get("response"):
            self.response = response | {"output": response.get("output") or items}
        elif event["type"] == "response.output_item.added":
            items.append(event["item"])
        elif event["type"] == "response.output_item.done":
            items[event["output_index"] : event["output_index"] + 1] = [event["item"]]
        elif event["type"] == "response.function_call_arguments.delta":
            _add_text(items[event["output_index"]], "arguments", event["delta"])
        elif event["type"] == "response.output_text.delta":
            item = items[event["output_index"]]
            item["content"] = item.get("content") or [{"type": "output_text"}]
            _add_text(item["content"][-1], "text", event["delta"])
        elif event["type"] == "error":
            self.response["error"] = event

    def results(self) -> _Json:
        usage, status = self.response.get("usage"), self.response.get("status")
        searches = [item for item in self.response.get("output") or () if item.get("type") == "web_search_call"]
        return {
            "output": {"output": self.response.get("output")},
            "error": _dig(self.response, "error", "message"),
            "finish_reason": None if status in ("queued", "in_progress") else status,
            "input_tokens": _dig(usage, "input_tokens"),
            "output_tokens": _dig(usage, "output_tokens"),
            "cache_read_tokens": _dig(usage, "input_tokens_details", "cached_tokens"),
            "cache_write_tokens": _dig(usage, "input_tokens_details", "cache_write_tokens"),
            "reasoning_tokens": _dig(usage, "output_tokens_details", "reasoning_tokens"),
            # Opening a page is an item of the same type, but has no fee.
            "web_searches": sum(_dig(item, "action", "type") == "search" for item in searches) or None,
        }


class _CompactionCall(_ResponsesCall):
    operation = "compact"


class _EmbeddingCall(_Call):
    kind, operation = "retrieval", "embeddings"
    prompt_keys = ("input",)

    def receive(self, value: Any) -> Any:
        fields = value if isinstance(value, dict) else getattr(value, "__dict__", {})
        super().receive({key: fields.get(key) for key in ("model", "usage")})  # The vectors are not worth copying.
        return value

    def results(self) -> _Json:
        return {"input_tokens": _dig(self.response, "usage", "prompt_tokens")}


class _MessagesCall(_Call):
    prompt_keys = ("system", "messages", "tools")
    advisors_written = 0

    def add_event(self, event: _Json) -> None:
        if event["type"] == "message_start":
            self.response = event["message"]
        elif event["type"] == "content_block_start":
            self.response["content"].append(event["content_block"])
        elif event["type"] == "content_block_delta":
            for key in ("text", "thinking", "partial_json"):
                _add_text(self.response["content"][event["index"]], key, event["delta"].get(key))
        elif event["type"] == "message_delta":
            self.response["stop_reason"] = event["delta"].get("stop_reason")
            self.response["usage"] |= _stated(event["usage"])  # Running totals, not increments.

    def results(self) -> _Json:
        usage = self.response.get("usage")
        # Compacting a long context is billed, but is not in the totals.
        compactions = [part for part in _dig(usage, "iterations") or () if part.get("type") == "compaction"]

        def total(*keys: str) -> int | None:
            counts = [count for part in (usage, *compactions) if (count := _dig(part, *keys)) is not None]
            return sum(counts) if counts else None

        inputs = [total(f"{part}input_tokens") for part in ("", "cache_read_", "cache_creation_")]
        blocks = [self._block(block) for block in self.response.get("content") or ()]
        return {
            "output": {"role": "assistant", "content": blocks},
            "finish_reason": self.response.get("stop_reason"),
            "service_tier": _dig(usage, "service_tier"),
            "input_tokens": sum(count or 0 for count in inputs) if usage else None,  # Anthropic leaves the cache out.
            "output_tokens": total("output_tokens"),
            "cache_read_tokens": inputs[1],
            "cache_write_tokens": inputs[2],
            "cache_write_1h_tokens": total("cache_creation", "ephemeral_1h_input_tokens"),
            "reasoning_tokens": _dig(usage, "output_tokens_details", "thinking_tokens"),
        }

    def _write(self, *, ended_at: str, abandoned: bool) -> None:
        """An advisor's tokens are not in the call's totals, and have another model's price: each gets a step.

        It is no `llm` step, so that the advisor never becomes the run's model.
        """
        super()._write(ended_at=ended_at, abandoned=abandoned)
        with _never_failing("read a model's response"):
            parts = _dig(self.response, "usage", "iterations") or ()
            for part in [part for part in parts if part.get("type") == "advisor_message"][self.advisors_written :]:
                advisor = _Step(self.position, "other", f"advisor {part.get('model')}", None)
                advisor.head["started_at"] = ended_at
                advisor.record |= {key: self.step.record.get(key) for key in ("provider", "unbilled")}
                advisor.record |= {"model": part.get("model"), "usage": _without_empty(part)}
                advisor.write(ended_at=ended_at)
                self.advisors_written += 1

    def _block(self, block: _Json) -> _Json:
        block = _stated(block)
        if arguments := block.pop("partial_json", None):
            block["input"] = arguments
            with suppress(ValueError):  # An abandoned stream may have incomplete arguments.
                block["input"] = json.loads(arguments)
        return block


_OPENAI_CALLS = {  # By the end of the request's path. The first match wins.
    "chat/completions": _ChatCall,
    "completions": _TextCall,
    "responses": _ResponsesCall,
    "responses/compact": _CompactionCall,
    "embeddings": _EmbeddingCall,
}
_ANTHROPIC_CALLS = {"messages": _MessagesCall}


def _wrap(client: _Client, provider: str, calls: Mapping[str, type[_Call]]) -> _Client:
    """Every way to call a model (`create`, `parse`, `stream`, raw responses) goes through the client's `request`."""
    host = str(getattr(getattr(client, "base_url", None), "host", ""))
    seller = next((name for part, name in _PROVIDERS.items() if part in host), provider)

    def from_request(position: _Position, _cast_to: object, options: Any, **_: Any) -> _Call | None:
        path = options.url.partition("?")[0]
        call_type = next((call for suffix, call in calls.items() if path.endswith(f"/{suffix}")), None)
        if call_type is None or not {"model", "prompt"} & set(options.json_data or ()):
            return None
        for key in call_type.prompt_keys:
            if isinstance(options.json_data.get(key), Iterator):  # It can be read only once.
                options.json_data[key] = list(options.json_data[key])
        call = call_type(position, seller, _given({**options.json_data, **(options.extra_json or {})}))
        if callable(parser := options.post_parser) and not call.streams:
            # A reply that fails to parse is still billed.
            options.post_parser = lambda response: parser(call.receive(response))
        return call

    def from_create(call_type: type[_Call], position: _Position, **body: Any) -> _Call:
        return call_type(position, seller, _given(body))

    if hasattr(client, "request"):
        _intercept(client, "request", functools.partial(_recorded, from_request))
        _intercept(client, "_process_response", _noting_cache_hit)
        for name in ("copy", "with_options"):
            _intercept(client, name, lambda copy, *args, **kwargs: _wrap(copy(*args, **kwargs), provider, calls))
        return client
    for path, call_type in calls.items():  # Another library's client with the same interface.
        resource: Any = client
        for name in path.split("/"):
            resource = getattr(resource, name, None)
        _intercept(resource, "create", functools.partial(_recorded, functools.partial(from_create, call_type)))
    return client


def _noting_cache_hit(process: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """An answer from a gateway's cache repeats the first answer's usage. Only its headers show that it was free."""
    with _never_failing("read a model's response"):
        call, headers = _READING.get(), kwargs["response"].headers
        statuses = (headers.get(name, "").upper() for name in _CACHE_STATUS_HEADERS)
        if call and (headers.get(_CACHE_KEY_HEADER) or any(status.endswith("HIT") for status in statuses)):
            call.step.record["unbilled"] = "cached"
    return process(*args, **kwargs)


def _given(body: _Json) -> _Json:
    return {key: value for key, value in body.items() if type(value).__name__ not in ("NotGiven", "Omit")}


def _intercept(owner: Any, name: str, around: Callable[..., Any]) -> None:
    """Make `owner.name(...)` call `around(original, ...)`, unless it is intercepted already."""
    original = getattr(owner, name, None)
    if original is not None and not getattr(original, "_loupe", False):
        replacement = functools.wraps(original)(lambda *args, **kwargs: around(original, *args, **kwargs))
        vars(replacement)["_loupe"] = True
        setattr(owner, name, replacement)


def _recorded(begin: Callable[..., _Call | None], send: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    call = None
    if position := _position():
        with _never_failing("read a request to a model"):
            call = begin(position, *args, **kwargs)
    return _follow(call, send, *args, **kwargs) if call else send(*args, **kwargs)


def _follow(call: _Call, send: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call `send`, which is sync or async, and record its result or exception."""

    async def later(awaitable: Awaitable[Any]) -> Any:
        with _reading(call):
            result = await awaitable
        return _received(call, result)

    with _reading(call):
        result = send(*args, **kwargs)
    return later(result) if inspect.isawaitable(result) else _received(call, result)


_READING: ContextVar[_Call | None] = ContextVar("loupe_reading", default=None)


@_block
def _reading(call: _Call) -> _Body[None]:
    call.reading = True
    _READING.set(call)
    exception = yield
    _READING.set(None)
    call.reading = False
    if exception is not None:
        call.end(None if isinstance(exception, StopIteration | StopAsyncIteration) else exception)


def _received(call: _Call, result: Any) -> Any:
    with _never_failing("follow a model's response"):
        raw = getattr(result, "http_response", None)
        if raw is not None and (call.streams or not raw.is_closed):  # The caller will ask for the body.
            _intercept(result, "parse", functools.partial(_follow, call))
            _abandon_on_close(call, raw)
        elif not call.streams:
            call.receive(result if raw is None else raw.json())
            call.end()
        elif not hasattr(result, "_iterator"):
            return _Events(call, result if hasattr(result, "__aiter__") else iter(result))
        elif not isinstance(result._iterator, _Events):
            result._iterator = _Events(call, result._iterator)  # The caller keeps the library's own stream object.
            _abandon_on_close(call, result.response)
    return result


def _abandon_on_close(call: _Call, response: Any) -> None:
    def close(original: Callable[[], Any]) -> Any:
        if not call.reading:  # The library also closes the response just before it raises, or yields its last event.
            call.abandon()
        return original()

    for name in ("close", "aclose"):
        _intercept(response, name, close)


class _Events:
    """Passes a stream's events, sync or async, to the caller, and records them."""

    def __init__(self, call: _Call, events: Any) -> None:
        self._call, self._events = call, events
        weakref.finalize(self, call.abandon)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Pretend to be a generator. Otherwise OpenAI's client does not close the underlying stream."""
        return type(self._events)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._events, name)

    def __iter__(self) -> "_Events":
        return self

    def __aiter__(self) -> "_Events":
        return self

    def __next__(self) -> Any:
        with _reading(self._call):
            return self._call.receive(next(self._events))

    async def __anext__(self) -> Any:
        with _reading(self._call):
            return self._call.receive(await anext(self._events))

"""Compare a check with what each address knows, and send the difference."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from loupe_core.analysis.alerts.incident import SHORTEST
from loupe_core.outbound.notify.addresses import Address, NotDelivered
from loupe_core.outbound.notify.message import TEST, Item, Message, compose
from loupe_core.outbound.notify.sent import Channel, Known, load_channels, save_channels
from loupe_core.reports.alerts import Alert, Alerts

# An incident can also leave the list without a recorded end, as when late traces fill a gap. It ends once it has been
# gone for this long. Traces that come in daily batches then cause one message, and not two every day.
_GONE_FOR = timedelta(minutes=30)
_GONE_FOR_SILENCE = timedelta(hours=24)


@dataclass
class Outcome:
    """A sentence for each address that was sent something, and for each that failed."""

    sent: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


def notify(alerts: Alerts, addresses: Sequence[Address], *, is_replay: bool = False) -> Outcome:
    """Call it inside `sending`. Checks at a chosen time (`is_replay`) keep a record apart from those by the clock."""
    selection, outcome = alerts.selection, Outcome()
    store = selection.snapshot.store
    channels = load_channels(store)
    for address in addresses:
        key = hashlib.sha256(repr((address.url, is_replay, selection.filters)).encode()).hexdigest()[:16]
        channel = channels.setdefault(key, Channel())
        _update(channel, alerts)
        # This also proves that the record can be written. If it cannot, every check would send the message again.
        save_channels(store, channels)
        if not (message := _news(channel, alerts)):
            continue
        try:
            address.send(message)
        except NotDelivered as reason:
            channel.failure = f"A notification to {address.name} was not delivered: {reason}. It will be tried again."
            channel.failed_at = datetime.now(UTC)
            outcome.failed.append(channel.failure)
        else:
            channel.ended, channel.failure = [], None
            for known in channel.open.values():
                known.is_told = True
            outcome.sent.append(f"Notified {address.name}: {len(message.opened)} opened, {len(message.ended)} ended.")
        save_channels(store, channels)
    return outcome


def send_test(addresses: Sequence[Address]) -> Outcome:
    outcome = Outcome()
    for address in addresses:
        try:
            address.send(TEST)
        except NotDelivered as reason:
            outcome.failed.append(f"The test message to {address.name} was not delivered: {reason}.")
        else:
            outcome.sent.append(f"Sent a test message to {address.name}.")
    return outcome


def _update(channel: Channel, alerts: Alerts) -> None:
    now = alerts.selection.now
    current = {alert.incident.topic: alert for alert in alerts.open}
    for topic, known in list(channel.open.items()):
        if topic not in current and now < known.opened_at:  # The time was set back, to before it opened.
            del channel.open[topic]
        elif ending := _ending(topic, known, current.get(topic), alerts):
            channel.ended.append(replace(channel.open.pop(topic), ending=ending))
    for topic, alert in current.items():
        incident, item = alert.incident, _item(alert, alerts)
        known = channel.open.setdefault(topic, Known(item, incident.opened or now, now, incident.stage))
        known.is_told &= incident.stage <= known.stage
        known.item, known.seen_at, known.stage = item, now, max(known.stage, incident.stage)


def _ending(topic: str, known: Known, current: Alert | None, alerts: Alerts) -> str | None:
    now, ending = alerts.selection.now, alerts.endings.get(known.item.id)
    if current:  # Late traces can change an incident's id. It is another incident only if it opened later.
        is_another = current.incident.id != known.item.id and (current.incident.opened or now) > known.seen_at
        return ending if is_another else None
    gone_for = _GONE_FOR_SILENCE if known.item.kind == "no_data" else _GONE_FOR
    if not ending and now >= max(known.opened_at + SHORTEST, known.seen_at + gone_for):
        return alerts.why_gone(known.item.kind, topic)
    return ending


def _item(alert: Alert, alerts: Alerts) -> Item:
    url = alerts.url(alert) if alerts.selection.settings.notify.dashboard else None
    incident = alert.incident
    return Item(incident.id, incident.kind, incident.agent, alert.title, alert.subject, alert.private_message, url)


def _news(channel: Channel, alerts: Alerts) -> Message | None:
    rank = {alert.incident.topic: position for position, alert in enumerate(alerts.open)}
    worst_first = sorted(channel.open, key=lambda topic: rank.get(topic, len(rank)))
    opened = [channel.open[topic].item for topic in worst_first if not channel.open[topic].is_told]
    # An incident that came and went while deliveries failed is told whole.
    ended = [
        replace(known.item, text=known.ending if known.is_told else f"{known.item.text} {known.ending}")
        for known in channel.ended
    ]
    return compose(opened, ended) if opened or ended else None

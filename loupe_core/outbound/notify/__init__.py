"""Tell people when an incident opens and when it ends. `docs/alerts.md` has the rules."""

from loupe_core.outbound.notify.addresses import Address, read_addresses
from loupe_core.outbound.notify.delivery import notify, send_test
from loupe_core.outbound.notify.monitor import Monitor
from loupe_core.outbound.notify.sent import failed_deliveries, sending

__all__ = ["Address", "Monitor", "failed_deliveries", "notify", "read_addresses", "send_test", "sending"]

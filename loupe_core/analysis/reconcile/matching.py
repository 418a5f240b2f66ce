"""Put the bill's lines and the traced calls into cells, as finely as the bill allows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import date

from loupe_core.analysis.periods import DAY
from loupe_core.analysis.pricing import billed_by
from loupe_core.analysis.reconcile.bill import Bill
from loupe_core.analysis.reconcile.cells import Cell, Key
from loupe_core.analysis.reconcile.names import model_key
from loupe_core.analysis.reconcile.traced import Traced
from loupe_core.schema.bills import WEB_SEARCH, BillLine, Tokens
from loupe_core.schema.dimensions import NO_VALUE

_MATCHED_SHARE = 0.98  # A dimension names the bill's projects if this much of the traced spend has one of their names.


@dataclass
class Account:
    """One provider's part of the bill, and the calls that it should cover.

    Attributes:
        provider: None for lines that name neither a provider nor a known model.
        project_by: The dimension whose values are its projects. None if they cannot be matched with the traces.
    """

    provider: str | None
    amounts: list[BillLine] = field(default_factory=list)
    counts: list[BillLine] = field(default_factory=list)
    traced: list[Traced] = field(default_factory=list)
    amount_days: set[date] = field(default_factory=set)
    count_days: set[date] = field(default_factory=set)
    project_by: str | None = None

    @property
    def lines(self) -> list[BillLine]:
        return [*self.amounts, *self.counts]

    @property
    def days(self) -> set[date]:
        return self.amount_days | self.count_days

    @property
    def is_daily(self) -> bool:
        return all(line.end - line.start <= DAY for line in self.lines if line.kind == "usage")

    @property
    def has_projects(self) -> bool:
        return any(line.project for line in self.amounts or self.counts)

    @property
    def has_unmatched_projects(self) -> bool:
        """A bill with only one project has nothing to match."""
        projects = {line.project for line in self.amounts or self.counts}
        return len(projects) > 1 and bool(self.traced) and not self.project_by

    @property
    def has_models(self) -> bool:
        return any(line.model for line in self.amounts or self.counts if line.kind == "usage")


@dataclass
class Matching:
    """
    Attributes:
        other_providers: Traced spend with providers that are not on the bill.
        other_days_usd: Traced spend on days that the bill does not cover.
        renamed: Pairs of a provider in the traces and the provider on the bill that it was taken for.
    """

    accounts: list[Account]
    other_providers: dict[str | None, float] = field(default_factory=lambda: defaultdict(float))
    other_days_usd: float = 0.0
    renamed: set[tuple[str | None, str]] = field(default_factory=set)


def match(bill: Bill, traced: list[Traced], *, project_by: str | None) -> Matching:
    accounts = _accounts(bill, traced)
    matching = Matching(list(accounts.values()))
    traced_providers = {one.provider for one in traced}
    # A call to Azure or a gateway is often traced as one to OpenAI, whose client made it.
    adopted = {
        model_key(line.model): account
        for account in accounts.values()
        for line in account.lines
        if line.model and (account.provider not in traced_providers or not line.provider)
    }
    takes_all = None in accounts and not accounts[None].has_models
    for one in traced:
        account = accounts.get(one.provider) if one.provider else None
        if not account and (account := adopted.get(model_key(one.model or ""))) and account.provider:
            matching.renamed.add((one.provider, account.provider))
        if not (account := account or (accounts[None] if takes_all else None)):
            matching.other_providers[one.provider] += one.usd
        elif one.day not in account.days:
            matching.other_days_usd += one.usd
        else:
            account.traced.append(one)
    for account in accounts.values():
        if account.has_projects:
            account.project_by = project_by or _project_dimension(account)
    return matching


def cells_of(account: Account) -> list[Cell]:
    cells: dict[Key, Cell] = {}
    is_daily, has_models = account.is_daily, account.has_models
    projects = _project_names(account)

    def cell(project: str | None, model: str | None, day: date, *, is_fee: bool = False) -> Cell:
        name = projects.get((project or "").lower(), project or NO_VALUE) if account.project_by else None
        model = model_key(model) if model and (has_models or is_fee) else None
        key = Key(account.provider, name, model, day if is_daily else None)
        is_estimated = day not in account.amount_days if is_daily else not account.amounts
        return cells.setdefault(key, Cell(key, is_estimated=is_estimated))

    for line in account.amounts:
        cell(line.project, line.model, line.start.date(), is_fee=line.kind == "fee").amounts.append(line)
    for line in _usable_counts(account):
        cell(line.project, line.model, line.start.date()).counts.append(line)
    bills_searches = any(line.model == WEB_SEARCH for line in account.amounts)
    for one in account.traced:
        for part in _without_searches(one) if bills_searches and one.search_usd else [one]:
            project = one.projects[account.project_by] if account.project_by else None
            cell(project, part.model, one.day, is_fee=part.model == WEB_SEARCH).traced.append(part)
    return list(cells.values())


def _accounts(bill: Bill, traced: list[Traced]) -> dict[str | None, Account]:
    """A line with no provider goes to the one that the traces spend most with on its model, else to its maker."""
    spend: Counter[tuple[str, str | None]] = Counter()
    for one in traced:
        spend[model_key(one.model or ""), one.provider] += one.calls
    usual = {model: provider for (model, provider), _ in reversed(spend.most_common()) if model}
    accounts: dict[str | None, Account] = {}

    def account_of(line: BillLine) -> Account:
        billed_as = line.provider or billed_by(None, line.model)
        provider = line.provider or usual.get(model_key(line.model or "")) or billed_as
        account = accounts.setdefault(provider, Account(provider))
        account.amount_days |= bill.amount_days.get(billed_as, set())
        account.count_days |= bill.count_days.get(billed_as, set())
        return account

    for line in bill.amounts:
        account_of(line).amounts.append(line)
    for line in bill.counts:
        account_of(line).counts.append(line)
    return accounts


def _usable_counts(account: Account) -> list[BillLine]:
    """Tokens say nothing about amounts that cover more time than they do, or that are grouped more finely."""
    if not account.amounts:
        return account.counts
    counts = (
        account.counts
        if account.is_daily
        else [one for one in account.counts if one.start.date() in account.amount_days]
    )
    is_partial = not account.is_daily and not account.amount_days <= account.count_days
    lacks_models = account.has_models and not all(line.model for line in counts)
    names = _project_names(account)
    lacks_projects = account.project_by and not {(line.project or "").lower() for line in counts} <= names.keys()
    return [] if is_partial or lacks_models or lacks_projects else counts


def _project_names(account: Account) -> dict[str, str]:
    """From each project's name and id, in lower case, to its name."""
    lines = account.amounts or account.counts
    return {
        (one or "").lower(): line.project or NO_VALUE
        for line in lines
        for one in {line.project, line.project_id or line.project}
    }


def _project_dimension(account: Account) -> str | None:
    names = _project_names(account).keys() - {""}
    total = sum(one.usd for one in account.traced)

    def matched(dimension: str) -> float:
        return sum(one.usd for one in account.traced if (one.projects[dimension] or "").lower() in names)

    best = max(_dimensions(account.traced), key=matched, default=None)
    return best if best and total and matched(best) >= _MATCHED_SHARE * total else None


def _dimensions(traced: Iterable[Traced]) -> Iterable[str]:
    return next((one.projects for one in traced), ())


def _without_searches(one: Traced) -> Iterator[Traced]:
    """The model's part and the fees, for a bill that has a line of its own for those."""
    share = one.search_usd / (one.usd + one.sampled_out_usd)
    for part, changes in ((1 - share, {}), (share, {"model": WEB_SEARCH, "whole_tokens": Tokens()})):
        yield replace(
            one,
            usd=one.usd * part,
            sampled_out_usd=one.sampled_out_usd * part,
            variance=one.variance * part**2,
            list_usd=one.list_usd and one.list_usd * part,
            **changes,  # type: ignore[arg-type]
        )

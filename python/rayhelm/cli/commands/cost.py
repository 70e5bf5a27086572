"""`rayhelm cost`: what clusters have spent, by day and pod type or by run, and how much idle."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping

from rayhelm.cli.support.arguments import add_report_arguments, checked_by, target_of
from rayhelm.cli.support.table import table
from rayhelm.errors import InvalidInput
from rayhelm.sdk.shares import GROUPINGS, apportion
from rayhelm.sdk.spending import Amounts, Cost, Period, statements, total
from rayhelm.sdk.text import printable
from rayhelm.sdk.times import moment

_BAR_WIDTH = 30
_BUSY, _IDLE = "#", "."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_report_arguments(parser)
    add, a_day = parser.add_argument, checked_by(moment)
    add("--by", choices=list(GROUPINGS), help="share the bill out among these")
    forms = "such as 2026-03-01, or 7d for a week ago"
    add("--since", type=a_day, metavar="DAY", help=f"the first day in UTC, {forms}")
    add("--until", type=a_day, metavar="DAY", help="the last day in UTC")


def run(args: argparse.Namespace) -> int:
    try:
        period = Period.of(args.since, args.until)
    except InvalidInput as error:
        args.refuse(str(error))
    target = target_of(args)
    costs, notes = statements(target, args.name, period, args.by)
    for note in notes:
        print(note, file=sys.stderr)
    if args.output == "json":
        entries = [each.as_dict() for each in costs]
        whole = {"clusters": entries} | total(costs).model_dump(by_alias=True)
        print(json.dumps(entries[0] if args.name else whole, indent=2))
        return 0
    screens = ["\n".join(lines(each)) for each in costs]
    if len(costs) > 1:
        where = "All namespaces" if args.all_namespaces else f"Namespace {target.namespace}"
        screens.append(f"{where}: {total(costs).headline(period.words)}")
    print("\n\n".join(screens))
    return 0


def lines(cost: Cost) -> Iterator[str]:
    yield cost.title
    yield from cost.notes
    if cost.by:
        yield ""
        yield from _shares_table(cost.by, cost)
    elif cost.days:
        yield ""
        yield from _table("DAY (UTC)", {each.date: each for each in cost.days})
        yield ""
        yield from _table("TYPE", {each.name: each for each in cost.pod_types})


def _table(title: str, entries: Mapping[str, Amounts]) -> Iterator[str]:
    scale = _BAR_WIDTH / (max((each.cost for each in entries.values()), default=0) or 1)
    rows = [[title, "POD HOURS", "COST", "IDLE", f"{_BUSY} busy  {_IDLE} idle"]]
    for name, each in entries.items():
        busy = _BUSY * round((each.cost - each.idle_cost) * scale)
        share = f"{each.idle_share:.0%}" if each.cost else "-"
        bar = busy.ljust(round(each.cost * scale), _IDLE)
        rows.append([name, f"{each.pod_hours:,.2f}", f"{each.cost:,.2f}", share, bar])
    for column in (1, 2, 3):
        width = max(len(row[column]) for row in rows)
        for row in rows:
            row[column] = row[column].rjust(width)
    return table(rows)


def _shares_table(by: str, cost: Cost) -> Iterator[str]:
    """Each rounded by itself, the rows would not add up to the headline."""
    costs = [round(each.cost * 10**6) for each in cost.rows]
    cents = apportion(round(round(cost.cost, 2) * 100), costs)
    shown = ["COST", *(f"{each / 100:,.2f}" for each in cents)]
    names = [by.upper(), *(printable(each.name) for each in cost.rows)]
    parts = ["SHARE", *(f"{each / sum(costs):.0%}" if any(costs) else "-" for each in costs)]
    width = max(map(len, shown))
    rows = zip(names, shown, parts, strict=True)
    return table([[name, amount.rjust(width), part.rjust(5)] for name, amount, part in rows])

"""What Ray's work asks of nodes. The GCS reports it, and the planner meets it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

Resources = Mapping[str, float]
Labels = Mapping[str, str]

STRATEGIES = ("PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD")
BYTE_RESOURCES = ("memory", "object_store_memory")
_BYTE_UNITS = (("T", 10**12), ("G", 10**9), ("M", 10**6), ("k", 10**3))


def amount_text(resource: str, amount: float) -> str:
    """Write an amount as people do: `0.5`, `18.2G`, `2Gi`."""
    if resource in BYTE_RESOURCES:
        for unit, size in (("Gi", 2**30), ("Mi", 2**20)):
            if amount and amount % size == 0 and amount % 10**6:
                return f"{amount / size:.0f}{unit}"
        for unit, size in _BYTE_UNITS:
            if amount >= size:
                return f"{amount / size:.4g}{unit}"
    return f"{amount:.10g}"


@dataclass(frozen=True, order=True)
class LabelRule:
    """A node's label must be one of the values or, if negated, none of them."""

    key: str
    values: tuple[str, ...]
    negated: bool = False

    def matches(self, labels: Labels) -> bool:
        return (labels.get(self.key) in self.values) != self.negated

    def __str__(self) -> str:
        value = self.values[0] if len(self.values) == 1 else f"in({','.join(self.values)})"
        return f"{self.key}={'!' if self.negated else ''}{value}"


Selector = tuple[LabelRule, ...]


@dataclass(frozen=True, order=True)
class Shape:
    """What one task, actor or bundle asks of a node. Build it with `Shape.of`."""

    resources: tuple[tuple[str, float], ...] = ()
    selectors: tuple[Selector, ...] = ()
    """Alternatives, the preferred one first."""
    affinity: str = ""
    """Bundles that share this name go on one node."""
    anti_affinity: str = ""
    """Bundles that share this name go on different nodes, none with it as a dynamic label."""

    @classmethod
    def of(
        cls,
        resources: Resources,
        selectors: Iterable[Iterable[LabelRule]] = (),
        affinity: str = "",
        anti_affinity: str = "",
    ) -> "Shape":
        asked = tuple(sorted((name, float(n)) for name, n in resources.items() if n > 0))
        choices = tuple(tuple(sorted(selector)) for selector in selectors)
        return cls(asked, choices if any(choices) else (), affinity, anti_affinity)

    def restricted(self, rules: Selector) -> "Shape":
        """The same, on nodes that meet these rules too."""
        selectors = ({*selector, *rules} for selector in self.selectors or ((),))
        return Shape.of(dict(self.resources), selectors, self.affinity, self.anti_affinity)

    def __str__(self) -> str:
        text = ", ".join(f"{name}={amount_text(name, n)}" for name, n in self.resources)
        choices = " or ".join(", ".join(map(str, s)) or "any node" for s in self.selectors)
        return (text or "no resources") + (f" on {choices}" if choices else "")


Bundles = tuple[tuple[Shape, int], ...]


@dataclass(frozen=True, order=True)
class Gang:
    """A placement group, of use only when whole. Build it with `Gang.of`."""

    options: tuple[Bundles, ...]
    """Alternative sets of bundles with their counts, the preferred one first."""
    details: str = ""
    """Ray's `<id>:<strategy>|<state>`."""
    locality: str = ""
    """A label whose value the nodes of all bundles must share."""

    @classmethod
    def of(cls, *options: Iterable[Shape], details: str = "", locality: str = "") -> "Gang":
        return cls(tuple(tuple(sorted(Counter(o).items())) for o in options), details, locality)

    @classmethod
    def placement_group(
        cls, name: str, strategy: str, bundles: Iterable[Shape], locality: str = ""
    ) -> "Gang":
        """Describe a placement group as Ray's GCS does."""
        label = f"_PG_{name}"
        together = label if strategy == "STRICT_PACK" else ""
        apart = label if strategy == "STRICT_SPREAD" else ""
        shapes = (Shape(each.resources, each.selectors, together, apart) for each in bundles)
        return cls.of(shapes, details=f"{name}:{strategy}|PENDING", locality=locality)

    def __str__(self) -> str:
        strategy = self.details.partition(":")[2].partition("|")[0]
        bundles = " + ".join(f"{count} x ({shape})" for shape, count in self.options[0])
        within = f" within one {self.locality}" if self.locality else ""
        return f"{strategy} placement group of {bundles}{within}".lstrip()


@dataclass(frozen=True)
class Demand:
    """All that Ray waits for, and the floor that `request_resources` set."""

    tasks: Mapping[Shape, int] = field(default_factory=dict)
    gangs: tuple[Gang, ...] = ()
    floor: Mapping[Shape, int] = field(default_factory=dict)

    @property
    def waiting(self) -> bool:
        return bool(self.tasks or self.gangs)


@dataclass(frozen=True)
class Unmet:
    """Demand that the plan does not hold."""

    demand: Shape | Gang
    count: int
    reason: str
    floor: bool = False
    """It comes from `request_resources`, so nothing waits for it."""
    culprit: Shape | None = None
    """The bundle that makes a placement group infeasible."""

    def __str__(self) -> str:
        what = str(self.demand) if isinstance(self.demand, Gang) else f"({self.demand})"
        source = "request_resources of " if self.floor else ""
        return f"{source}{self.count} x {what}: {self.reason}"

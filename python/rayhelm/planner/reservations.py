"""Places the work that cares which host of which group it gets, before the rest is planned.

That is a placement group whose bundles must share a group, and work for one host of each group,
such as the reservation of a TPU slice. It goes first fit, as Ray's own placement does.
"""

from collections import Counter
from dataclasses import replace

from rayhelm.api.demand import Bundles, Demand, Gang, LabelRule, Shape, Unmet
from rayhelm.planner import catalog
from rayhelm.planner.inputs import Inputs, Planner
from rayhelm.planner.limits import STATE_ORDER, cost_left, free_room, is_busy
from rayhelm.planner.model import Node, NodeState, NodeType, Plan
from rayhelm.planner.reasons import listing
from rayhelm.planner.workload import joined_bundles

Group = tuple[Node, ...]

_MOST_NEW_GROUPS = 256
_MOST_DOMAINS = 8  # Each is a plan.
_NEW = "~reserved"
_NO_ROOM = "only a group that already runs can hold it, and that has no room"


def with_reservations(planner: Planner, inputs: Inputs) -> Plan:
    types, nodes, demand, book = inputs.types, inputs.nodes, inputs.demand, _Book(inputs)
    gangs: list[Gang] = []
    originals: dict[Shape | Gang, Gang] = {}
    for gang in sorted(demand.gangs):
        is_for_groups = not gang.locality or any(gang.locality in t.group_labels for t in types)
        if rest := book.take_gang(gang) if is_for_groups else _pinned(gang, planner, inputs, book):
            gangs.append(rest)
            originals[rest] = gang
    tasks = {s: n for s, n in sorted(demand.tasks.items()) if not book.take_tasks(s, n)}
    floor = {s: n for s, n in sorted(demand.floor.items()) if not book.take_tasks(s, n, floor=True)}
    result = planner(replace(inputs, nodes=book.nodes(), demand=Demand(tasks, tuple(gangs), floor)))

    def as_asked(unmet: list[Unmet]) -> list[Unmet]:
        return [replace(each, demand=originals.get(each.demand, each.demand)) for each in unmet]

    reasons = dict(result.reasons)
    for name, causes in book.causes.items():
        reasons[name] = "; ".join(filter(None, [f"{listing(causes)} waiting", reasons.get(name)]))
    launch = dict(sorted((book.launch + Counter(result.launch)).items()))
    for name in launch:
        if (hosts := book.types[name].hosts) > 1:
            reasons[name] += f"; in groups of {hosts}"
    # One host that is needed or at work keeps its whole group.
    kept = {n.group for n in nodes if n.name in result.needed or is_busy(n)} | book.used
    return Plan(
        launch=launch,
        reasons=reasons,
        cost=round(result.cost + book.cost, 9),
        infeasible=[*book.infeasible, *as_asked(result.infeasible)],
        held=[*book.held, *as_asked(result.held)],
        needed=frozenset(
            n.name for n in nodes if n.name in result.needed or (n.group and n.group in kept)
        ),
    )


def _pinned(gang: Gang, planner: Planner, inputs: Inputs, book: "_Book") -> Gang | None:
    """For a label such as a zone: the gang within that value of it which is cheapest."""
    types, nodes = list(book.types.values()), book.nodes()
    holders = (*(node.labels for node in nodes), *(each.labels for each in types))
    values = dict.fromkeys(each[gang.locality] for each in holders if gang.locality in each)

    def within(value: str) -> Gang:
        rules = (LabelRule(gang.locality, (value,)),)
        options = (tuple((s.restricted(rules), n) for s, n in each) for each in gang.options)
        return Gang(tuple(options), gang.details)

    def loss(choice: Gang) -> tuple[bool, bool, float]:
        alone = planner(replace(inputs, types=types, nodes=nodes, demand=Demand(gangs=(choice,))))
        return bool(alone.infeasible), bool(alone.held), alone.cost

    if not values:
        why = f"asks for the label {gang.locality}; no type has it in rayLabels or by `hosts`"
        book.infeasible.append(Unmet(gang, 1, why))
    return min(map(within, list(values)[:_MOST_DOMAINS]), key=loss, default=None)


class _Book:
    """The groups that there are and that will be, less the room that has been reserved."""

    def __init__(self, inputs: Inputs) -> None:
        types, nodes = inputs.types, inputs.nodes
        self.types = catalog.as_ray_sees(types, nodes)
        self.launch: Counter[str] = Counter()
        self.causes: dict[str, list[str]] = {}
        self.used: set[str] = set()
        self.held: list[Unmet] = []
        self.infeasible: list[Unmet] = []
        self._singles: list[Node] = []
        hosts: dict[str, list[Node]] = {}
        for node in sorted(nodes, key=lambda node: (node.group, node.index)):
            own = self.types.get(node.type_name)
            if not (own and node.group) or node.state is NodeState.LEAVING:
                self._singles.append(node)
            else:
                has_joined = node.state is NodeState.JOINED
                hosts.setdefault(node.group, []).append(
                    node if has_joined else catalog.as_host(node, own)
                )
        self._groups = {name: tuple(each) for name, each in hosts.items()}
        # A reserved group counts toward its own type's minimum, and leaves room for the others'.
        bare = [replace(each, min_workers=0) if each.hosts > 1 else each for each in types]
        self._limits = limits = replace(inputs, types=bare).limits()
        self._money = cost_left(types, nodes, inputs.max_cost) - limits.cost(limits.minimum_launch)

    @property
    def cost(self) -> float:
        return self._limits.cost(self.launch)

    def nodes(self) -> list[Node]:
        return [*self._singles, *(_as_planned(n) for each in self._groups.values() for n in each)]

    def take_gang(self, gang: Gang) -> Gang | None:
        """Return what is left of it for the plan."""
        options = [joined_bundles(option) for option in gang.options] or [()]
        if not gang.locality:
            bound = tuple(pair for pair in options[0] if self._is_bound(pair[0]))
            if not bound:
                return gang
            rest = tuple(pair for pair in options[0] if pair not in bound)
            is_placed = self._place(gang, bound, is_whole=True)
            return Gang((rest,), gang.details) if is_placed and rest else None
        groups = [_emptied(each) for each in self._groups.values()]
        groups += [self._new(each) for each in self.types.values() if each.hosts > 1]
        for bundles in options:
            if any(not _filled(group, bundles)[1] for group in groups):
                self._place(gang, bundles, is_whole=True, is_together=True)
                return None
        rules = (rule for shape, _ in options[0] for each in shape.selectors for rule in each)
        if any(rule.key == gang.locality for rule in rules):
            # Ray ties it to its group for as long as one host of that is left.
            self.held.append(Unmet(gang, 1, "the group that it asks for is no longer whole"))
        else:
            self.infeasible.append(Unmet(gang, 1, "no one group of hosts can hold all its bundles"))
        return None

    def take_tasks(self, shape: Shape, count: int, *, floor: bool = False) -> bool:
        if not self._is_bound(shape):
            return False
        self._place(shape, ((shape, count),), floor=floor)
        return True

    def _is_bound(self, shape: Shape) -> bool:
        """Whether a new group could hold it, but not on any of its hosts alike."""
        types = self.types.values()
        return not any(catalog.could_hold(shape, t.resources, t.labels) for t in types) and any(
            not _filled(self._new(t), ((shape, 1),))[1] for t in types if t.hosts > 1
        )

    def _place(
        self,
        asker: Shape | Gang,
        bundles: Bundles,
        *,
        is_whole: bool = False,
        is_together: bool = False,
        floor: bool = False,
    ) -> bool:
        taken: dict[str, Group] = {}
        launch = self.launch.copy()

        def take(group: Group) -> bool:
            nonlocal bundles
            # The floor is a size, so work that runs counts toward it.
            after, left = _filled(_emptied(group) if floor else group, bundles)
            if left == bundles or (is_together and left):
                return False
            taken[group[0].group], bundles = group if floor else after, left
            return True

        holders = self._holders(bundles, is_together)
        for group in self._in_state(NodeState.JOINED, NodeState.STARTING):
            take(group)
        for own in holders:
            # A group that waits for nodes is room only for work that would choose its type.
            for group in self._in_state(NodeState.UNSCHEDULED):
                if group[0].type_name == own.name:
                    take(group)
            while self._has_room(own, launch) and take(self._new(own, launch[own.name])):
                launch[own.name] += own.hosts
        for group in self._in_state(NodeState.UNSCHEDULED):
            if group[0].group not in taken:
                take(group)
        if is_short := bool(bundles):
            count = 1 if is_whole else bundles[0][1]
            why = listing([self._obstacle(own) for own in holders], "; ") or _NO_ROOM
            self.held.append(Unmet(asker, count, why, floor=floor))
            # With nowhere else to go, it keeps its place in the queue or before the scheduler.
            for group in self._in_state(NodeState.STUCK):
                take(group)
        if not (bundles and is_whole):
            for name in launch - self.launch:
                self.causes.setdefault(name, []).append(f"({asker})")
            self.launch = launch
            self._groups |= taken
            self.used |= taken.keys()
        return not is_short

    def _in_state(self, *states: NodeState) -> list[Group]:
        """A group is in the state of its slowest host. Those at work are filled first."""

        def state(group: Group) -> NodeState:
            return max((node.state for node in group), key=STATE_ORDER.__getitem__)

        def order(group: Group) -> tuple[int, bool, float]:
            cost = self.types[group[0].type_name].cost * len(group)
            return STATE_ORDER[state(group)], not any(map(is_busy, group)), cost

        return sorted((g for g in self._groups.values() if state(g) in states), key=order)

    def _holders(self, bundles: Bundles, is_together: bool) -> list[NodeType]:
        """The types of which a new group would help, in the order of the plan's own preference."""
        asked = {name for shape, _ in bundles for name, _ in shape.resources}

        def preference(own: NodeType) -> tuple[bool, int, float]:
            devices = {name for name in catalog.ACCELERATORS if own.resources.get(name)}
            return bool(devices) and devices.isdisjoint(asked), -own.priority, own.cost * own.hosts

        def helps(own: NodeType) -> bool:
            left = _filled(self._new(own), bundles)[1]
            return not left if is_together else left != bundles

        return sorted((t for t in self.types.values() if t.hosts > 1 and helps(t)), key=preference)

    def _new(self, own: NodeType, serial: int = 0) -> Group:
        hosts = catalog.new_pods(own, own.hosts, f"{_NEW}-{serial:09}")
        return tuple(catalog.as_host(node, own) for node in hosts)

    def _has_room(self, own: NodeType, launch: Counter[str]) -> bool:
        money = self._money - self._limits.cost(launch)
        is_enough = launch[own.name] >= _MOST_NEW_GROUPS * own.hosts
        return not is_enough and self._limits.most(own.name, launch, money) > 0

    def _obstacle(self, own: NodeType) -> str:
        if why := self._limits.unavailable.get(own.name):
            return f"{own.name} is unavailable: {why}"
        if self._limits.room(own.name, self.launch) < own.hosts:
            return f"{own.name} is at its maxWorkers ({own.max_workers})"
        return f"the limits leave no room for a further group of {own.hosts} x {own.name}"


def _filled(group: Group, bundles: Bundles) -> tuple[Group, Bundles]:
    """Return the hosts with as many of the bundles on them as fit, and the bundles left."""
    hosts, left = list(group), []

    # Those with the fewest hosts to choose from go first, and then the largest.
    def order(pair: tuple[Shape, int]) -> tuple[int, list[float]]:
        choices = sum(catalog.could_hold(pair[0], n.total, catalog.labels_of(n)) for n in group)
        return choices, sorted(-amount for _, amount in pair[0].resources)

    for shape, count in sorted(bundles, key=order):
        for place, node in enumerate(hosts):
            if fitting := _fitting(shape, node, count):
                hosts[place], count = _with(node, shape, fitting), count - fitting
        if count:
            left.append((shape, count))
    return tuple(hosts), tuple(sorted(left))


def _fitting(shape: Shape, node: Node, most: int) -> int:
    free = free_room(node)
    if shape.anti_affinity in node.dynamic_labels:
        return 0
    if not catalog.could_hold(shape, free, catalog.labels_of(node)):
        return 0
    counts = [int(catalog.amount_of(free, name) / n + 1e-4) for name, n in shape.resources]
    return min([min(most, 1) if shape.anti_affinity else most, *counts])


def _with(node: Node, shape: Shape, count: int) -> Node:
    free = dict(free_room(node))
    for name, amount in shape.resources:
        free[name] = max(0, round(catalog.amount_of(free, name) - amount * count, 4))
    apart = {shape.anti_affinity: ""} if shape.anti_affinity else {}
    return replace(node, available=free, busy=True, dynamic_labels={**node.dynamic_labels, **apart})


def _emptied(group: Group) -> Group:
    return tuple(replace(node, available=node.total, dynamic_labels={}) for node in group)


def _as_planned(node: Node) -> Node:
    """Of a pod that has not joined, a plan counts all of `total` as room."""
    if node.state is NodeState.JOINED or not node.busy:
        return node
    if node.state is NodeState.STARTING:
        return replace(node, state=NodeState.JOINED)
    return replace(node, total=node.available)

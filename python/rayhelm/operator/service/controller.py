"""One RayService's reconcile: observe, decide, apply, report."""

from rayhelm.clients.kube import RAYSERVICES
from rayhelm.operator.runtime.controller import Context, LoopContext
from rayhelm.operator.runtime.informer import own_watch
from rayhelm.operator.service import observe
from rayhelm.operator.service.apply import Applier
from rayhelm.operator.service.code import CodeStore
from rayhelm.operator.service.decide import decide
from rayhelm.operator.service.decide.seen import Applied
from rayhelm.operator.service.decide.status import memory_from
from rayhelm.operator.service.report import Reporter
from rayhelm.operator.shared.connections import RayConnections
from rayhelm.operator.shared.tokens import Tokens
from rayhelm.state.faults import Fault

_SERVICES = own_watch(RAYSERVICES)
_BUSY_SECONDS, _AT_REST_SECONDS = 1, 10


class ServiceController:
    kind = RAYSERVICES
    watches = (_SERVICES, *observe.WATCHES)

    def __init__(self, connections: RayConnections) -> None:
        self._connections = connections
        self._tokens: dict[str, Tokens] = {}

    def reconciler(self, context: LoopContext) -> "ServiceReconciler":
        tokens = self._tokens.setdefault(context.key, Tokens())
        tokens.expire()
        return ServiceReconciler(Context(context, _SERVICES), tokens, self._connections)

    def forget(self, key: str) -> None:
        self._tokens.pop(key, None)


class ServiceReconciler:
    def __init__(self, context: Context, tokens: Tokens, connections: RayConnections) -> None:
        self.name: str = context.resource["metadata"]["name"]
        self._context = context
        code = CodeStore(context)
        self._observer = observe.Observer(context, tokens, code, connections)
        self._applier = Applier(context, tokens, code)
        self._reporter = Reporter(context)
        generation = context.resource["metadata"]["generation"]
        self._memory = memory_from(self._reporter.status, generation)
        self._applied = Applied()

    async def reconcile(self) -> float:
        observer, context = self._observer, self._context
        service, invalid = observer.spec()
        if service is None:
            assert invalid
            await self._reporter.stall(invalid)
            return _BUSY_SECONDS

        seen = await observer.observe(service, self._applied, not self._memory.is_settled)
        steps, self._memory = decide(seen, self._memory, context.env.now())
        self._applied = await self._applier.apply(seen, steps, observer.links)
        await self._reporter.report(seen, steps, self._memory)

        has_acted = steps.writes or steps.deletions or steps.enter or steps.leave or steps.deploy
        has_timers = self._memory.since or context.status.is_behind or seen.applied.refusal
        is_calm = self._reporter.status.phase == "Running" and self._memory.is_settled
        return _AT_REST_SECONDS if is_calm and not (has_acted or has_timers) else _BUSY_SECONDS

    async def stall(self, reason: str, message: str) -> None:
        await self._reporter.stall(Fault(reason, message))

    def close(self) -> None:
        self._observer.close()
        self._reporter.close()

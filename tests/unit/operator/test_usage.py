"""From what a node had in use to the tasks that cheaper pods must hold."""

from rayhelm.api.demand import LabelRule, Shape
from rayhelm.operator.cluster.scale_up.usage import as_tasks
from support.planning import shape

ONE, TWO = shape(CPU=1), shape(CPU=2)


def test_a_peak_is_split_only_where_nothing_speaks_against_it():
    assert as_tasks([ONE, TWO], [shape(CPU=4)], {}, may_split=True) == {ONE: 2}
    assert as_tasks([ONE, TWO], [TWO], {}, may_split=True) == {TWO: 1}
    assert as_tasks([ONE, TWO], [], {}, may_split=False) == {TWO: 1}
    assert as_tasks([TWO, shape(GPU=1)], [], {}, may_split=True) == {shape(CPU=2, GPU=1): 1}


def test_work_keeps_the_selector_of_a_shape_that_it_may_have_been():
    in_a, in_b = (Shape.of({"CPU": 1}, [[LabelRule("zone", (zone,))]]) for zone in "ab")
    assert as_tasks([ONE], [in_a, in_b], {"zone": "a"}, may_split=True) == {in_a: 1}

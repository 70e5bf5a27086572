"""Rewrites all that selects pods by label, or reads a pod's label, for another operator's pods."""

import re
from collections.abc import Iterator
from typing import Any, Protocol

from rayhelm.convert.fields import Fields, text_of

_SELECTORS = ("labelSelector", "podSelector", "selector")
_KEY_LISTS = ("matchLabelKeys", "mismatchLabelKeys", "podTargetLabels")
_FIELD_PATH = re.compile(r"metadata\.labels\['(.+)'\]")
# Their keys are the user's own, or the labels of nodes.
_NOT_ABOUT_PODS = ("labels", "annotations", "nodeSelector", "nodeAffinity")


class Relabelling(Protocol):
    """Each answer is the question itself for a label that stays, and None for one that is lost."""

    def key(self, key: str) -> str | None: ...

    def label(self, key: str, value: str) -> dict[str, str] | None: ...


def rewrite_selectors(data: Any, new: Relabelling, *, in_output: bool = True) -> None:
    """For an object that is not in the output, the notes tell the user what to write."""
    rewriter = _Rewriter(new, in_output)
    for owner in _maps(data):
        for name in _SELECTORS:
            if isinstance(selector := owner.get(name), Fields):
                rewriter.selector(selector)
        for name in _KEY_LISTS:
            if isinstance(keys := owner.get(name), list):
                owner[name] = [rewriter.key(owner, name, key) for key in keys]
        if path := _FIELD_PATH.fullmatch(str(owner.get("fieldPath"))):
            owner["fieldPath"] = f"metadata.labels['{rewriter.key(owner, 'fieldPath', path[1])}']"


def _maps(data: Any) -> Iterator[Fields]:
    if isinstance(data, list):
        for item in data:
            yield from _maps(item)
    elif isinstance(data, Fields):
        yield data
        for key, value in data.items():
            if key not in _NOT_ABOUT_PODS:
                yield from _maps(value)


class _Rewriter:
    def __init__(self, new: Relabelling, in_output: bool) -> None:
        self._new, self._in_output = new, in_output

    def key(self, owner: Fields, at: str, key: Any) -> Any:
        if not isinstance(key, str):
            return key
        new = self._new.key(key)
        self._tell(owner, at, key, new)
        return new or key

    def selector(self, selector: Fields) -> None:
        if not selector.keys() & {"matchLabels", "matchExpressions"}:
            # A Service's is a plain map.
            self._labels(selector)
        if isinstance(labels := selector.get("matchLabels"), Fields):
            self._labels(labels)
        if isinstance(expressions := selector.get("matchExpressions"), list):
            for each in expressions:
                if isinstance(each, Fields) and isinstance(each.get("key"), str):
                    self._expression(each)

    def _labels(self, labels: Fields) -> None:
        for key, value in list(labels.items()):
            new = self._new.label(key, text_of(value))
            if new == {key: text_of(value)}:
                continue
            shown = new and ",".join(f"{name}={text}" for name, text in new.items())
            self._tell(labels, key, f"{key}={text_of(value)}", shown or None)
            if new:
                del labels[key]
                for name, text in new.items():
                    labels.put(name, text, labels.place_of(key))

    def _expression(self, expression: Fields) -> None:
        key, values = expression["key"], expression.get("values")
        if not values or not isinstance(values, list):
            expression["key"] = self.key(expression, "key", key)
            return
        texts = [text_of(value) for value in values]
        found = [self._new.label(key, text) or {} for text in texts]
        old = f"{key} in ({','.join(texts)})"
        names = {name for each in found for name in each}
        if len(names) != 1 or not all(found):
            self._tell(expression, "key", old, None)
            return
        (name,) = names
        new = list(dict.fromkeys(each[name] for each in found))
        if name != key or set(new) != set(texts):
            expression.update(key=name, values=new)
            self._tell(expression, "key", old, f"{name} in ({','.join(new)})")

    def _tell(self, owner: Fields, at: str, old: str, new: str | None) -> None:
        if new is None:
            message = f"Check this: no one label of the new pods stands for {old}."
            owner.note(at, f"{message} Give them a label of your own, and use that.")
        elif new != old and self._in_output:
            owner.note(at, f"The new pods have other labels, so {old} is now {new}.")
        elif new != old:
            owner.note(at, f"The new pods have other labels. Change {old} to {new} yourself.")

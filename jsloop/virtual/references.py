"""Replacing an object wherever it is held, with the help of the garbage collector."""

import gc
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import CellType, FunctionType, MemberDescriptorType
from typing import Any


def replace_everywhere(old: list[Any], new: list[Any], is_exempt: Callable[[Any], bool]) -> None:
    """The modules, classes and instances that are exempt keep their attributes."""
    by_id = dict(zip(map(id, old), new, strict=True))
    holders = _holders_of(old, by_id)
    namespaces = set()
    for holder in holders:
        base: Any = type if issubclass(type(holder), type) else object
        with suppress(AttributeError):  # it has no attributes of its own
            attributes = base.__getattribute__(holder, "__dict__")
            # A class shows only a view of its dict.
            namespaces.add(id(gc.get_referents(attributes)[0] if base is type else attributes))
            for name, value in list(attributes.items()):
                if id(value) in by_id and not is_exempt(holder):
                    base.__setattr__(holder, name, by_id[id(value)])
    for holder in holders:
        if id(holder) not in namespaces:
            _replace_inside(holder, by_id)
        if type(holder) is not FunctionType:
            _replace_in_slots(holder, by_id)


def _holders_of(old: list[Any], by_id: dict[int, Any]) -> list[Any]:
    """Also the owners of the dicts and tuples among them. A tuple gets a copy in `by_id`."""
    holders: dict[int, Any] = {}
    wanted = list(old)
    while arguments := tuple(wanted):
        wanted.clear()
        ours = {id(old), id(arguments), id(holders), *holders}
        found = [each for each in gc.get_referrers(*arguments) if id(each) not in ours]
        holders.update(zip(map(id, found), found, strict=True))
        while found:
            holder = found.pop()
            is_container = issubclass(type(holder), dict | tuple)
            if is_container and not by_id.keys().isdisjoint(map(id, gc.get_referents(holder))):
                wanted.append(holder)
                with suppress(TypeError):  # a dict, or a tuple of a compiled class
                    items = (by_id.get(id(each), each) for each in tuple.__iter__(holder))
                    by_id[id(holder)] = tuple.__new__(type(holder), items)
    return list(holders.values())


def _replace_inside(holder: Any, by_id: dict[int, Any]) -> None:
    def swap(value: Any) -> Any:
        return by_id.get(id(value), value)

    kind = type(holder)
    if kind is FunctionType:
        if id(holder.__defaults__) in by_id:
            holder.__defaults__ = swap(holder.__defaults__)
    elif kind is CellType:
        holder.cell_contents = swap(holder.cell_contents)
    elif kind is staticmethod:
        holder.__init__(swap(holder.__func__))
    elif kind is partial:
        holder.__setstate__((swap(holder.func), swap(holder.args), holder.keywords, vars(holder)))
    elif issubclass(kind, list | dict):
        base: Any = dict if issubclass(kind, dict) else list
        for key, value in list(dict.items(holder) if base is dict else enumerate(holder)):
            if id(value) in by_id:
                base.__setitem__(holder, key, swap(value))


def _replace_in_slots(holder: Any, by_id: dict[int, Any]) -> None:
    for slot in [each for cls in type(holder).__mro__ for each in vars(cls).values()]:
        if type(slot) is MemberDescriptorType:
            with suppress(AttributeError, KeyError):  # it is empty, fixed, or has something else
                slot.__set__(holder, by_id[id(slot.__get__(holder))])

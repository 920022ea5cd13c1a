"""Nested attrs records as JSON and plain arrays, so that storing them needs no pickle.

Reading imports nothing and calls no constructor: a record's class must be loaded already.
"""

import json
import zipfile
from collections.abc import Callable, Mapping
from typing import IO, Any

import attrs
import numpy as np

# Lets a caller store one more kind of object: returns what stands in for it, or NotImplemented.
Substitute = Callable[[Any], Any]

_CONTAINERS = {"tuple": tuple, "list": list}


def _class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


def _loaded_records() -> dict[str, type]:
    found: dict[str, type] = {}
    queue, seen = [object], set[int]()
    for parent in queue:
        for cls in type.__subclasses__(parent):
            if id(cls) not in seen:
                seen.add(id(cls))
                queue.append(cls)
                if "__attrs_attrs__" in vars(cls):
                    found[_class_name(cls)] = cls  # A class defined again replaces the older one.
    return found


def write_record(
    file: IO[bytes],
    header: Mapping[str, Any],
    record: Any,
    substitute: Substitute = lambda _: NotImplemented,
) -> None:
    """Write a zip archive of `header.json`, `record.json` and one `.npy` file per array."""
    arrays: list[Any] = []

    def flatten(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            arrays.append(value)
            return {"array" if isinstance(value, np.ndarray) else "scalar": len(arrays) - 1}
        if value is None or type(value) in (bool, int, float, str):
            return value
        if (stand_in := substitute(value)) is not NotImplemented:
            return {"substitute": flatten(stand_in)}
        if type(value) in (tuple, list):
            return {type(value).__name__: [flatten(item) for item in value]}
        if type(value) is dict:
            return {"dict": [[flatten(key), flatten(item)] for key, item in value.items()]}
        if attrs.has(type(value)):
            fields = attrs.asdict(value, recurse=False)
            flat = {name: flatten(item) for name, item in fields.items()}
            return {"record": [_class_name(type(value)), flat]}
        raise TypeError(
            f"An object of type {type(value).__qualname__} cannot be saved. Use attrs records, "
            "arrays, numbers, text, tuples, lists and dicts."
        )

    tree = flatten(record)
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("header.json", json.dumps(header))
        archive.writestr("record.json", json.dumps(tree))
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def read_header(file: IO[bytes]) -> dict[str, Any]:
    with zipfile.ZipFile(file) as archive:
        return dict(json.loads(archive.read("header.json")))


def read_record(file: IO[bytes], reinstate: Substitute = lambda stand_in: stand_in) -> Any:
    """The record that `write_record` stored. `reinstate` undoes its `substitute`."""
    classes = _loaded_records()

    def rebuild(name: str, fields: dict[str, Any]) -> Any:
        if name not in classes:
            raise ValueError(f"it holds a record of class {name}, which is not loaded")
        if fields.keys() != attrs.fields_dict(classes[name]).keys():
            raise ValueError(f"the fields of {name} have changed since it was saved")
        record: Any = object.__new__(classes[name])
        for field, item in fields.items():
            object.__setattr__(record, field, restore(item))
        return record

    def restore(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        [(kind, content)] = node.items()
        if kind in ("array", "scalar"):
            with archive.open(f"{content}.npy") as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            return array if kind == "array" else array[()]
        if kind == "substitute":
            return reinstate(restore(content))
        if kind == "dict":
            return {restore(key): restore(item) for key, item in content}
        if kind == "record":
            return rebuild(*content)
        return _CONTAINERS[kind](restore(item) for item in content)

    with zipfile.ZipFile(file) as archive:
        return restore(json.loads(archive.read("record.json")))

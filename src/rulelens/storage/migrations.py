"""From the files of earlier releases to those of the next."""

from typing import Any

# Version 1 did not store how its rules vote.
VOTE_OF_VERSION_1 = {"kind": "vote", "near_miss": 3, "most_failures": 12, "scale": 10}


def tagged(old: dict[str, Any]) -> dict[str, Any]:
    """An explanation of version 1, whose kinds followed from the fields that it had."""
    route, scale = old.pop("route"), {"sizes": old["seen"].pop("sizes")}
    modality, units = {"kind": "array", "scale": scale}, "units"
    if geometry := route.pop("canvas", None):
        modality, units = {"kind": "image", "geometry": geometry, "scale": scale}, "patterns"
    elif words := route.pop("words", None):
        modality, units = {"kind": "text", "words": words}, "phrases"
    elif columns := route.pop("columns", None):
        modality = {"kind": "table", "columns": columns}
    match route.pop("view", None):
        case {"block": block}:
            space = {"kind": "pixels", "block": block}
        case {"lists": lists}:
            space = {"kind": "phrase lists", "lists": lists}
        case {"n_features": size}:
            space = {"kind": "columns" if "columns" in modality else "values", "size": size}
        case _:
            space = {"kind": units, "size": old["rules"]["n_features"]}
    return old | {
        "rules": old["rules"] | {"model": VOTE_OF_VERSION_1},
        "extractor": route | {"modality": modality, "space": space},
        "parent": old.get("parent") and tagged(old["parent"]),
    }

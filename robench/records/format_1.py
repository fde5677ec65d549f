"""Records of format 1, which packed structure into names, in the shape of format 2."""

from robench.config.base import Tree

_ROLES = ("masked_lm", "encoder", "checker", "writer")
_RENAMED = {"robust-accuracy": "after-attack-accuracy"}
"""No attack of that time kept the label."""
_COUNTS = ("read", "unlabelled", "left_out", "also_held_out")


def _take(named: Tree, prefix: str) -> Tree:
    return {name.removeprefix(prefix): named.pop(name) for name in list(named) if name.startswith(prefix)}


def _outcomes(key: str, stored: Tree) -> Tree:
    about, levels, columns = stored.pop("about"), stored["levels"], stored["columns"]
    if stored["kind"] == "predictions":
        about["counts"] = {name: about.pop(name) for name in _COUNTS if name in about}
        names, codes = _take(levels, "slice:"), _take(columns, "slice:")
        about["slices"] = {name: {"levels": names[name], "codes": codes[name]} for name in names}
        about["categories"] = _take(columns, "category:")
    elif stored["kind"] == "attack":
        about["is_worst_case"] = key == "worst-case"
    elif stored["kind"] == "agreement":
        about |= {"other_k": _take(columns, "top_k:"), "on_attack": key.startswith("agreement on attack")}
    return stored | about | {"name": key.partition(":")[2]}


def _generator(stored: Tree, substitutes: list[str]) -> Tree:
    models = {role: stored.pop(role) for role in _ROLES if isinstance(stored.get(role), dict)}
    described = {"resources": stored.pop("resources"), "candidates_from": stored.pop("candidates_from", [])}
    return {"choice": stored, "models": models, "substitutes": substitutes, **described}


def migrate(record: Tree) -> Tree:
    inputs, substitutes = record.pop("inputs"), record.pop("substitutes")
    pool = inputs["pool"]
    labels = {"edit_labels": "inherited"} if record["method"].get("generator") else {}
    return record | {
        "format": 2,
        "command": None,
        "settings": record["settings"] | {"pool_by_seed": False},
        "totals": {
            key: {_RENAMED.get(metric, metric): value for metric, value in totals.items()}
            for key, totals in record["totals"].items()
        },
        "method": {"sampler": None, "generator": None, **labels} | record["method"],
        "model_labels": inputs["model_labels"],
        "generators": {
            title: _generator(stored, substitutes.get(title, [])) for title, stored in inputs["generators"].items()
        },
        "pool": pool and {"rows": pool.pop("rows"), "digest": pool.pop("digest"), "counts": pool},
        "trained_on_candidates_from": inputs.get("trained_on_candidates_from"),
        "outcomes": {key: _outcomes(key, stored) for key, stored in record["outcomes"].items()},
    }

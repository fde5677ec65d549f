"""What all settings share: strict keys, YAML files, and overrides by dotted path."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, model_validator

from robench.errors import InputError, unknown
from robench.files import read_text
from robench.registry import Bound, Registry
from robench.traits import Traits

MAX_YAML_BYTES = 1_000_000
CHOICE_KEYS = ("sampler", "generator", "trainer", "explainer", "substitutions", "judge")
_NOT_PATHS = (
    "labels",
    "label_map",
    "model_labels",
    "template",
    "where",
    "fold",
    "among",
    "plant",
    "thresholds",
    "delimiter",
    "text",
    "label",
)

Tree = dict[str, Any]
"""Settings as a file or an option gives them, before a schema has checked them."""


def _as_list(value: object) -> list[object]:
    is_several = isinstance(value, Iterable) and not isinstance(value, str | Mapping | BaseModel)
    return list(value) if is_several and isinstance(value, Iterable) else [value]


def _as_names(value: object) -> object:
    return [name.strip() for name in value.split(",")] if isinstance(value, str) else list(map(str, _as_list(value)))


type OneOrMore[Item] = Annotated[list[Item], BeforeValidator(_as_list)]
Names = Annotated[list[str], BeforeValidator(_as_names)]
"""A list, or one text with commas."""


class Parsed(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, protected_namespaces=(), allow_inf_nan=False)

    @classmethod
    def parse(cls, given: object, where: str) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            faults = [
                f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ')}".removeprefix(": ")
                for fault in error.errors()
            ]
            raise InputError(f"{where}: " + "; ".join(faults[:10])) from None


class Settings(Parsed):
    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: object, info: ValidationInfo) -> object:
        """A record is read with a context, since it may have the keys of a plugin that is not here."""
        for key in given if isinstance(given, Mapping) and not info.context else ():
            if key not in cls.model_fields and key not in cls.known_keys():
                raise ValueError(str(unknown("key", str(key), cls.known_keys())))
        return given

    @classmethod
    def known_keys(cls) -> list[str]:
        return list(cls.model_fields)


class Choice(Parsed):
    """A component and its parameters, written `bae-r` or `{name: bae-r, candidates: 20}`."""

    model_config = ConfigDict(extra="allow")
    name: str

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return expand_choice(given)

    @property
    def parameters(self) -> dict[str, object]:
        return dict(self.model_extra or {})

    @property
    def title(self) -> str:
        if self.name == "recipe":
            return str(self.parameters.get("title"))
        details = ", ".join(assignments(portable(self.parameters)))
        return f"{self.name} ({details})" if details else self.name

    def bind[Declared: Traits](self, registry: Registry[Declared]) -> Bound[Declared]:
        return registry[self.name].bind(self.parameters)

    def resolved[Declared: Traits](self, registry: Registry[Declared]) -> Choice:
        return Choice(name=self.name, **self.bind(registry).parameters)

    def brief[Declared: Traits](self, registry: Registry[Declared]) -> Choice:
        """Without the parameters that are at their default."""
        defaults = registry[self.name].defaults
        return Choice(
            name=self.name, **{key: value for key, value in self.parameters.items() if value != defaults.get(key)}
        )


def is_yaml(name: Any) -> bool:
    return isinstance(name, str) and name.lower().endswith((".yaml", ".yml"))


def expand_choice(given: Any) -> Any:
    if is_yaml(given):
        return {"title": Path(given).stem, **read_yaml(Path(given)), "name": "recipe"}
    return {"name": given} if isinstance(given, str) else given


class _Loader(yaml.BaseLoader):
    """Leaves scalars as typed, since labels such as `no`, `on` and `01` are names. The schemas convert the rest."""

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in ("null", "~", "") else node.value

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for index, key in enumerate(keys):
            if key in keys[:index]:
                raise yaml.YAMLError(f"the key {key!r} stands twice (line {node.value[index][0].start_mark.line + 1})")
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.aliases = getattr(self, "aliases", 0) + self.check_event(yaml.AliasEvent)
        if self.aliases > 30:  # nested aliases grow exponentially
            raise yaml.YAMLError("it has more than 30 aliases")
        return super().compose_node(parent, index)


def parse_yaml(text: str, where: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise InputError(f"{where} is not valid YAML: {' '.join(str(error).split())}") from None


def read_yaml(path: Path) -> Tree:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_YAML_BYTES:
        raise InputError(f"{path} is over the limit of 1 MB for a settings file.")
    content = parse_yaml(read_text(path), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path} must hold lines of the form `key: value`.")
    return content


def shipped_folder(name: str) -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


def shipped(folder: str) -> dict[str, Path]:
    """The YAML files that come with robench."""
    return {path.stem: path for path in sorted(shipped_folder(folder).glob("*.yaml"))}


def locate(kind: str, name: str, beside: Path = Path()) -> Path:
    if is_yaml(name):
        return beside / Path(name).expanduser()
    known = shipped(kind + "s")
    if name not in known:
        raise unknown(kind, name, known)
    return known[name]


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Tree:
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        if isinstance(value, Mapping) and isinstance(old, str) and key in CHOICE_KEYS:
            old = expand_choice(old)
        # Naming a component, or a new origin of rows, starts afresh: the old one's details would not fit.
        fresh = isinstance(value, Mapping) and any(value.get(origin) for origin in ("name", "hub", "file", "templates"))
        merged[key] = (
            merge(old, value) if isinstance(old, Mapping) and isinstance(value, Mapping) and not fresh else value
        )
    return merged


def nest(dotted: Tree) -> Tree:
    """Turn `{"a.b": 1}` into `{"a": {"b": 1}}`."""
    nested: Tree = {}
    for path, value in dotted.items():
        for key in reversed(path.split(".")):
            value = {key: value}
        nested = merge(nested, value)
    return nested


def assignments(settings: Mapping[str, object]) -> list[str]:
    return [f"{key}={value}" for key, value in settings.items()]


def flatten(nested: Mapping[str, object], prefix: str = "") -> Tree:
    flat: Tree = {}
    for key, value in nested.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def portable(value: Any) -> Any:
    """Settings as plain data, with each absolute path cut to its last part: records travel, and digests identify."""
    if isinstance(value, BaseModel):
        return portable(value.model_dump(mode="json"))
    if isinstance(value, Mapping):
        return {key: item if key in _NOT_PATHS else portable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [portable(item) for item in value]
    if isinstance(value, str) and (prefixed := re.fullmatch(r"([\w-]{2,}:)(/[^/].*)", value)):  # BACKEND:PATH
        return prefixed[1] + Path(prefixed[2]).name
    return Path(value).name or str(value) if isinstance(value, str | Path) and Path(value).is_absolute() else value

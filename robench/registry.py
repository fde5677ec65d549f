"""Components by name. Built-in ones load on first use."""

import inspect
import runpy
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError

from robench.errors import InputError, first_line, unknown
from robench.hashing import KEY_LENGTH, file_digest

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Component:
    kind: str
    name: str
    function: Callable[..., Any]
    traits: Mapping[str, Any]
    version: str
    """A digest of the file that defines it."""

    @property
    def is_plugin(self) -> bool:
        return not self.function.__module__.startswith("robench.")

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())

    @property
    def _declared(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.function).parameters
        return {name: each for name, each in parameters.items() if each.kind is each.KEYWORD_ONLY}

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: each.default for name, each in self._declared.items() if each.default is not each.empty}

    def resolve(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Check parameters against the keyword-only ones of the function, and fill in the defaults."""
        declared = self._declared
        for name in given:
            if name not in declared:
                raise unknown(f"parameter of the {self.kind} {self.name}:", name, declared)
        return {name: self._checked(parameter, given) for name, parameter in declared.items()}

    def _checked(self, parameter: inspect.Parameter, given: Mapping[str, Any]) -> Any:
        if parameter.name not in given:
            if parameter.default is parameter.empty:
                raise InputError(f"The {self.kind} {self.name} needs the parameter {parameter.name!r}.")
            return parameter.default
        hint = Any if parameter.annotation is parameter.empty else parameter.annotation
        if isinstance(hint, str):
            hint = get_type_hints(self.function, include_extras=True)[parameter.name]
        try:
            return TypeAdapter(hint).validate_python(given[parameter.name])
        except ValidationError as error:
            raise InputError(
                f"{self.name}: {parameter.name} is {given[parameter.name]!r}. {error.errors()[0]['msg']}."
            ) from None


class Registry:
    def __init__(self, kind: str, *builtin_modules: str) -> None:
        self.kind = kind
        self._builtin_modules = builtin_modules
        self._components: dict[str, Component] = {}

    def register(self, name: str, **traits: Any) -> Callable[[Function], Function]:
        """Add a function under `name`. Its keyword-only parameters become settings, its docstring the summary."""

        def add(function: Function) -> Function:
            if not function.__module__.startswith("robench."):
                self._load_builtins()
            if name in self._components:
                raise InputError(f"There is already a {self.kind} called {name!r}. Give yours another name.")
            self._components[name] = Component(self.kind, name, function, traits, _version(function))
            return function

        return add

    def _load_builtins(self) -> None:
        for module in self._builtin_modules:
            import_module(module)

    def all(self) -> dict[str, Component]:
        self._load_builtins()
        _load_entry_points()
        return self._components

    def __getitem__(self, name: str) -> Component:
        if name not in self.all():
            raise unknown(self.kind, name, self._components)
        return self._components[name]


def _version(function: Callable[..., Any]) -> str:
    source = Path(function.__code__.co_filename)
    if source.is_file():
        return file_digest(source)[:KEY_LENGTH]
    # Typed into a notebook or a prompt: it has no file to hash, so its results serve this process only.
    return uuid.uuid4().hex[:KEY_LENGTH]


@cache
def _load_entry_points() -> None:
    for entry_point in entry_points(group="robench.plugins"):
        try:
            entry_point.load()
        except (SyntaxError, ImportError, AttributeError) as error:
            raise InputError(f"Cannot load the installed plugin {entry_point.name}: {first_line(error)}") from None


loaded_plugins: list[Path] = []


@cache
def load_plugin(path: Path) -> None:
    try:
        runpy.run_path(str(path))
    except (OSError, SyntaxError, ImportError) as error:
        raise InputError(f"Cannot load the plugin {path}: {first_line(error)}") from None
    loaded_plugins.append(path)


samplers = Registry("sampler", "robench.samplers.uncertainty", "robench.samplers.shortcut")
generators = Registry("generator", "robench.generators.recipes")
trainers = Registry("trainer", "robench.trainers.recipes", "robench.trainers.flat", "robench.trainers.debiasing")
explainers = Registry(
    "explainer", "robench.explainers.integrated_gradients", "robench.explainers.lime", "robench.explainers.attention"
)
metrics = Registry("metric", "robench.metrics.definitions")
proposers = Registry("proposer", "robench.generators.proposers")
constraints = Registry("constraint", "robench.generators.constraints", "robench.generators.meaning")
searches = Registry("search", "robench.generators.searches")
judges = Registry("judge", "robench.judges.inference")

"""Components by name. Built-in ones load on first use."""

import inspect
import runpy
import uuid
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from robench import traits
from robench.errors import InputError, first_line, unknown
from robench.hashing import KEY_LENGTH, code_digest, digest, file_digest


def is_builtin(function: Callable[..., object]) -> bool:
    return function.__module__.startswith("robench.")


def plugin_version(function: Callable[..., object]) -> str | None:
    """A digest of the file that defines it, unless it is robench's own."""
    if is_builtin(function):
        return None
    source = Path(function.__code__.co_filename)
    # One that was typed into a notebook has no file to hash, so its results serve this process only.
    return (file_digest(source) if source.is_file() else uuid.uuid4().hex)[:KEY_LENGTH]


@dataclass(frozen=True)
class Component[Declared: traits.Traits]:
    kind: str
    name: str
    function: Callable[..., Any]
    traits: Declared
    plugin_version: str | None

    @property
    def summary(self) -> str:
        return " ".join((inspect.getdoc(self.function) or "").split("\n\n")[0].split())

    @cached_property
    def _declared(self) -> dict[str, inspect.Parameter]:
        parameters = inspect.signature(self.function, annotation_format=Format.STRING).parameters.values()
        return {parameter.name: parameter for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return get_type_hints(self.function, include_extras=True, format=Format.FORWARDREF)

    @property
    def defaults(self) -> dict[str, object]:
        return {name: known.default for name, known in self._declared.items() if known.default is not known.empty}

    def declares(self, parameter: str) -> bool:
        return parameter in self._declared

    def bind(self, given: Mapping[str, object]) -> Bound[Declared]:
        """Check parameters against the keyword-only ones of the function, and fill in the defaults."""
        for name in given:
            if name not in self._declared:
                raise unknown(f"parameter of the {self.kind} {self.name}:", name, self._declared)
        return Bound(self, {name: self._checked(parameter, given) for name, parameter in self._declared.items()})

    def _checked(self, parameter: inspect.Parameter, given: Mapping[str, object]) -> object:
        if parameter.name not in given:
            if parameter.default is parameter.empty:
                raise InputError(f"The {self.kind} {self.name} needs the parameter {parameter.name!r}.")
            return parameter.default
        hint = self._hints.get(parameter.name, Any)
        try:
            return TypeAdapter(hint).validate_python(given[parameter.name])
        except ValidationError as error:
            raise InputError(
                f"{self.name}: {parameter.name} is {given[parameter.name]!r}. {error.errors()[0]['msg']}."
            ) from None


@dataclass(frozen=True)
class Bound[Declared: traits.Traits]:
    """A component with all of its parameters."""

    component: Component[Declared]
    parameters: Mapping[str, object]

    @property
    def name(self) -> str:
        return self.component.name

    @property
    def traits(self) -> Declared:
        return self.component.traits

    @property
    def identity(self) -> str:
        """What it is, in whichever version of robench."""
        return digest(self.name, self.parameters, self.component.plugin_version)

    @property
    def key(self) -> str:
        source = Path(self.component.function.__code__.co_filename)
        return digest(self.identity, self.component.plugin_version or code_digest(source))

    def __call__(self, *arguments: object) -> Any:
        return self.component.function(*arguments, **self.parameters)


class Registry[Declared: traits.Traits]:
    def __init__(self, kind: str, declared: type[Declared], *builtin_modules: str) -> None:
        self.kind, self._declared = kind, declared
        self._unloaded = [f"robench.{module}" for module in builtin_modules]
        self._components: dict[str, Component[Declared]] = {}

    def register[Function: Callable[..., object]](self, name: str, **given: object) -> Callable[[Function], Function]:
        """Add a function under `name`. Its keyword-only parameters become settings, its docstring the summary."""
        for trait in given:
            if trait not in self._declared.model_fields:
                raise unknown(f"trait of the {self.kind} {name}:", trait, self._declared.model_fields)
        try:
            declared = self._declared.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            raise InputError(
                f"The {self.kind} {name} has {fault['loc'][0]}={fault['input']!r}. {fault['msg']}."
            ) from None

        def add(function: Function) -> Function:
            if not is_builtin(function):
                self._load_builtins()
                _check_names(declared, f"the {self.kind} {name}")
            if name in self._components:
                raise InputError(f"There is already a {self.kind} called {name!r}. Give yours another name.")
            self._components[name] = Component(self.kind, name, function, declared, plugin_version(function))
            return function

        return add

    def _load_builtins(self) -> None:
        for module in self._unloaded:
            import_module(module)
        self._unloaded = []

    def all(self) -> dict[str, Component[Declared]]:
        self._load_builtins()
        _load_entry_points()
        return self._components

    def __getitem__(self, name: str) -> Component[Declared]:
        if name not in self.all():
            raise unknown(self.kind, name, self._components)
        return self._components[name]


def _check_names(declared: traits.Traits, owner: str) -> None:
    """Traits that name other components."""
    if isinstance(declared, traits.MetricTraits) and declared.on not in measurements.all():
        raise unknown(f"measurement for {owner}:", declared.on, measurements.all())
    if isinstance(declared, traits.SamplerTraits | traits.TrainerTraits):
        is_trainer = isinstance(declared, traits.TrainerTraits)
        known = [*(("sample", "edits", "pool") if is_trainer else ("probabilities", "embeddings")), *signals.all()]
        for need in declared.needs:
            if need not in known:
                raise unknown(f"need of {owner}:", need, known)


_entry_points_loaded = False


def _load_entry_points() -> None:
    global _entry_points_loaded
    if _entry_points_loaded:
        return
    _entry_points_loaded = True  # first, since a plugin looks components up while it loads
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


def _plugins() -> list[Component[traits.Traits]]:
    kinds = [kind for kind in globals().values() if isinstance(kind, Registry)]
    return [component for kind in kinds for component in kind.all().values() if component.plugin_version]


def plugin_versions() -> dict[str, str]:
    return {f"{plugin.kind} {plugin.name}": str(plugin.plugin_version) for plugin in _plugins()}


def plugins_can_be_loaded() -> bool:
    """By another process: those from a file or a package can, and those from a script or a notebook cannot."""
    packages = {entry_point.module for entry_point in entry_points(group="robench.plugins")}
    functions = [plugin.function for plugin in _plugins()]
    return all(Path(one.__code__.co_filename) in loaded_plugins or one.__module__ in packages for one in functions)


_MEASUREMENTS = ("evaluation.accuracy", "evaluation.attack", "evaluation.transfer", "evaluation.agreement")
_METHODS = ("methods.luu", "methods.flat", "methods.ltgr", "methods.debiasing")

samplers = Registry("sampler", traits.SamplerTraits, "samplers.uncertainty", "methods.ltgr")
trainers = Registry("trainer", traits.TrainerTraits, *_METHODS, "methods.online", "methods.smoothing")
defences = Registry("defence", traits.DefenceTraits, "methods.defences")
signals = Registry("signal", traits.SignalTraits, "methods.ltgr", "methods.debiasing")
generators = Registry("generator", traits.Traits, "generators.recipes")
proposers = Registry("proposer", traits.Traits, "generators.proposers")
constraints = Registry("constraint", traits.Traits, "generators.constraints", "generators.meaning")
searches = Registry("search", traits.Traits, "generators.searches")
_FAMILIES = ("everyday", "english", "deliberate", "synonyms")
perturbations = Registry("perturbation", traits.PerturbationTraits, *(f"perturbations.{name}" for name in _FAMILIES))
explainers = Registry(
    "explainer", traits.ExplainerTraits, "explainers.integrated_gradients", "explainers.lime", "explainers.attention"
)
judges = Registry("judge", traits.Traits, "judges.inference")
measurements = Registry("measurement", traits.MeasurementTraits, *_MEASUREMENTS)
metrics = Registry("metric", traits.MetricTraits, *_MEASUREMENTS)
backends = Registry("backend", traits.BackendTraits, "models.backends", "models.remote", "models.prompted")
networks = Registry("network", traits.Traits, "models.networks", "methods.word_masks")
derivations = Registry("derivation", traits.Traits)

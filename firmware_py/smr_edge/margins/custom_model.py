"""The model of a user's own margin: an expression or a surrogate, of channels and uncertain figures."""

import ast
import keyword
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from smr_edge.bundles.bundle import Bundle, load_bundle
from smr_edge.config.expression import FILTERS, parse
from smr_edge.config.margins import CustomMarginConfig, Uncertain
from smr_edge.config.plant import PlantConfig
from smr_edge.core.errors import InputError
from smr_edge.core.frame import Floats
from smr_edge.formulas import Formulas, Terms, steady
from smr_edge.margins.sampling import Draws, Sampled, SurrogateSampler
from smr_edge.margins.surrogate import Surrogate
from smr_edge.margins.surrogate_targets import split_targets


def names_in(place: str, expression: str, known: Iterable[str], kinds: str) -> set[str]:
    """The names that an expression reads. Each must be `known`; `kinds` says in words what those are."""
    nodes = list(ast.walk(parse(expression)))
    functions = [node.func for node in nodes if isinstance(node, ast.Call)]
    if any(isinstance(function, ast.Name) and function.id in FILTERS for function in functions):
        raise InputError(f"{place}: a margin has no memory, so it cannot use {' or '.join(FILTERS)}")
    names = {node.id for node in nodes if isinstance(node, ast.Name) and node not in functions}
    for name in sorted(names.difference(known)):
        near = get_close_matches(name, list(known), 1)
        raise InputError(
            f"{place}: {name!r} is not {kinds}" + (f"; did you mean {near[0]!r}?" if near else "")
        )
    return names


def _can_be_written(name: str) -> bool:
    """Whether an expression can name this. A surrogate's inputs may be any headings of a table."""
    return name.isidentifier() and not keyword.iskeyword(name)


def _bundle_of(place: str, path: Path, config: CustomMarginConfig) -> Bundle:
    """The surrogate of the one target that the margin bounds."""
    targets = split_targets(load_bundle(path, "surrogate"))
    if config.target is None and len(targets) == 1:
        return next(iter(targets.values()))
    if config.target not in targets:
        raise InputError(f"{place}.target: choose from what {path} predicts: {', '.join(targets)}")
    return targets[config.target]


class CustomModel:
    """Computes a margin's load, and tests its `when`. Values come in the order of `channels`."""

    def __init__(self, place: str, config: CustomMarginConfig, plant: PlantConfig, draws: Draws) -> None:
        self._place, self._config, self._plant = place, config, plant
        self.sign = 1.0 if config.direction == "at_most" else -1.0  # of the load, against the quantity
        # The inputs that expressions may name. The others only feed the surrogate's input of their name.
        self._named = {
            name: source
            for name, source in config.inputs.items()
            if _can_be_written(name) and name not in plant.channel_index
        }
        self._figures = {
            name: source for name, source in self._named.items() if isinstance(source, Uncertain)
        }
        self._used_inputs: set[str] = set()
        self._sampler: SurrogateSampler | None = None
        if config.model is None:
            outputs = {f"{place}.expression": str(config.expression)}
        else:
            outputs = self._load_surrogate(config.model, draws)
        condition = {f"{place}.when": config.when} if config.when else {}

        self.needed_channels = self._channels_behind(outputs)  # without one of these it is unknown
        self.condition_channels = self._channels_behind(condition)
        self.channels = sorted({*self.needed_channels, *self.condition_channels})
        self._check_use()

        variables = [*self.channels, *self._figures]
        terms = Terms({name: source for name, source in self._named.items() if isinstance(source, str)})
        self._outputs = Formulas(outputs, variables, terms)
        self._condition = Formulas(condition, variables, terms) if condition else None
        samples = [draws.of(figure) for figure in self._figures.values()]
        self._figure_samples = np.array(samples).reshape(len(samples), draws.samples + 1)

    def sample(self, channel_samples: Floats) -> Sampled:
        """The load for each column of `channel_samples`, with that sample of the uncertain figures."""
        outputs = self._outputs.evaluate(np.vstack([channel_samples, self._figure_samples]), steady)
        values, why = self._sampler.sample(outputs.T) if self._sampler else Sampled(outputs[0])
        return Sampled(self.sign * values, why)

    def estimates(self, states: Floats) -> Floats:
        """The best estimate of the load for each column of `states`. NaN is outside the model's domain."""
        outputs = self._outputs.evaluate(self._with_best_figures(states), steady)
        return self.sign * (self._sampler.estimates(outputs.T) if self._sampler else outputs[0])

    def may_apply(self, states: Floats) -> bool:
        """False only if `when` is surely false in every column of `states`."""
        if self._condition is None:
            return True
        return bool((self._condition.evaluate(self._with_best_figures(states), steady) != 0).any())

    def _with_best_figures(self, states: Floats) -> Floats:
        return np.vstack([states, self._figure_samples[:, :1].repeat(states.shape[1], axis=1)])

    def _load_surrogate(self, path: Path, draws: Draws) -> dict[str, str]:
        """Load the bundle, and return the expression for each of its inputs, by its place in the file."""
        place, config = self._place, self._config
        bundle = _bundle_of(place, path, config)
        surrogate = Surrogate(bundle)
        if surrogate.settings.unit not in (None, config.unit):
            raise InputError(f"{place}.unit: must be {surrogate.settings.unit}, in which {path} predicts")
        self._sampler = SurrogateSampler(surrogate, draws, config.direction)

        categories = surrogate.settings.categories
        for name in config.categories.keys() - categories.keys():
            raise InputError(f"{place}.categories: {path} has no categorical input named {name!r}")
        outputs = {}
        for item in bundle.manifest.inputs:
            if (choices := categories.get(item.name)) is None:
                outputs[f"{place}.inputs.{item.name}"] = self._source_of(item.name, item.unit)
            elif config.categories.get(item.name) in choices:
                outputs[f"{place}.categories.{item.name}"] = str(choices.index(config.categories[item.name]))
            else:
                raise InputError(f"{place}.categories.{item.name}: give one of {', '.join(choices)}")
        return outputs

    def _source_of(self, name: str, unit: str | None) -> str:
        """The expression that feeds one numeric input of the surrogate."""
        place, plant = f"{self._place}.inputs", self._plant
        if name not in self._config.inputs and name not in plant.channel_index:
            raise InputError(f"{place}: the model needs {name!r}, which is neither given here nor a channel")
        self._used_inputs.add(name)
        source = self._config.inputs.get(name, name)
        if isinstance(source, Uncertain):
            variable = name if name in self._figures else f"_figure_{len(self._figures)}"
            self._figures[variable] = source
            return variable
        if source in plant.channel_index:
            channel_unit = plant.channels[plant.channel_index[source]].unit
            if unit not in (None, channel_unit):
                raise InputError(
                    f"{place}.{name}: the model takes {unit}, but {source} is in {channel_unit}; "
                    "give an expression that converts it"
                )
        return source

    def _channels_behind(self, expressions: Mapping[str, str]) -> list[str]:
        """The channels that these expressions read, directly or through inputs. Notes the inputs as used."""
        known = {*self._plant.channel_index, *self._named, *self._figures}
        found: set[str] = set()
        waiting = list(expressions.items())
        while waiting:
            new_names = names_in(*waiting.pop(), known, "a channel or an input") - found
            found |= new_names
            for name in sorted(new_names):
                if isinstance(source := self._named.get(name), str):
                    waiting.append((f"{self._place}.inputs.{name}", source))
        self._used_inputs |= found & self._named.keys()
        return sorted(found & self._plant.channel_index.keys())

    def _check_use(self) -> None:
        """Refuse what would be ignored."""
        for name in self._config.inputs:
            if name not in self._used_inputs:
                cause = "a channel has this name" if name in self._plant.channel_index else "nothing uses it"
                raise InputError(f"{self._place}.inputs.{name}: {cause}")
        for name in self._config.channels:
            if name not in self.channels:
                raise InputError(f"{self._place}.channels.{name}: the margin reads no such channel")
        if not self.needed_channels:
            raise InputError(f"{self._place}: it reads no channel, so it could never change")

"""A class of models at work: checked and traced, with each equilibrium, flow and gap computed once."""

import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from populax._src.elimination import frozen, marks
from populax._src.engine.certificate import certify, overflow
from populax._src.engine.compiler import call
from populax._src.engine.diagnosis import find_fault
from populax._src.engine.given_policy import read_policy
from populax._src.engine.memory import require_memory
from populax._src.engine.problem import read_problem, require_known_model
from populax._src.engine.stack import Stack
from populax._src.model.errors import ConvergenceWarning, ModelError
from populax._src.model.game import defines
from populax._src.model.layout import members_of, read_layout
from populax._src.model.model_class import ModelClass
from populax._src.nash.solve import solve

HostPolicy = tuple[Any, ...]
"""A policy on the host: for each population, (T, 1, A, S)."""


@dataclasses.dataclass(eq=False)
class Reference:
    """A policy for the population, and what is known of the models under it, by member.

    Attributes:
        queries: how many trajectories were drawn while the population played it.
    """

    policy: HostPolicy
    queries: int = 0
    known: dict[str, tuple[np.ndarray, list[np.ndarray]]] = dataclasses.field(default_factory=dict)


def read_class(models: Any) -> ModelClass:
    """A class, or a list of games as one."""
    return models if isinstance(models, ModelClass) else ModelClass(models)


class Candidates:
    """The host's view of a class. Make and use it inside `jax.enable_x64(True)`.

    Attributes:
        problem: the first member's, which stands for all in what they share.
        equilibria: those found so far, by member.
        sees_rewards: whether rewards count in the distance between models: they do, unless the oracle
            turns out not to show them.
    """

    def __init__(self, models: ModelClass, name: Callable[[int], str] | None = None) -> None:
        self.models, self.layout, self._name = models, models.layout, name
        if self.layout.horizon is None:
            raise ValueError("Model elimination needs a finite horizon, and these models have none.")
        if any(part.labels is not None for part in self.layout.parts):
            raise ValueError("Model elimination takes plain games or px.Populations, not games on a graphon.")
        self.horizon = self.layout.horizon
        self.entries = self.horizon * sum(part.actions.size * part.states.size**2 for part in self.layout.parts)
        require_memory(
            64 * self.entries, f"The dense kernel of {self.layout.name}", "Use fewer states or steps."
        )
        examples = [models[family.members[0]] for family in models.families()]
        for game in examples:
            require_known_model(game, read_layout(game))
        self.has_terminal = any(defines(member, "terminal") for game in examples for member in members_of(game))
        self.problem, self.stack = read_problem(models[0], tables=4), Stack(models)
        self.uniform: HostPolicy = jax.device_get(read_policy(self.problem, "uniform"))
        self.equilibria: dict[int, Reference] = {}
        self._probes = marks.probes(self.layout)
        found = self.stack.map(marks.marks, self._probes, entries=sum(probe.size for probe in self._probes))
        for what, own in (("initial", found.initial), ("allowed", found.allowed)):
            for member in marks.odd_ones(own)[:1]:
                raise ModelError(
                    f"{self.name(member)} differs from {self.name(0).lower()} in `{what}`. Only moves and "
                    "rewards are learned: every model must have the same start and allow the same actions."
                )
        self.differ_in_reward = self.sees_rewards = len(marks.odd_ones(found.reward)) > 0

    def __len__(self) -> int:
        return len(self.models)

    def name(self, member: int) -> str:
        """What a message calls a member."""
        if self._name:
            return self._name(member)
        values = ", ".join(f"{name}={column[member]:g}" for name, column in self.models.parameters.items())
        return f"Model {member}" + (values and f" ({values})")

    @functools.cached_property
    def differ_in_reward_alone(self) -> bool:
        return self.differ_in_reward and not len(
            marks.odd_ones(self.stack.map(marks.kernel_mark, self._probes))
        )

    def reference(self, policy: Any) -> Reference:
        """A caller's policy. A function is refused, since each model would make another table of it."""
        if any(map(callable, policy.values() if isinstance(policy, dict) else [policy])):
            raise ValueError('The population\'s policy must be a table, a result or "uniform", not a function.')
        return Reference(jax.device_get(read_policy(self.problem, policy)))

    def equilibrium(self, member: int, **options: Any) -> Reference:
        """The best policy that `px.solve` finds for a member, with these options the first time."""
        if member not in self.equilibria:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # The certificate shows any shortfall.
                try:
                    solution = solve(self.models[member], **options)
                except ModelError as error:
                    raise ModelError(f"{self.name(member)}: {error}") from error
            self.equilibria[member] = self.reference(solution)
        return self.equilibria[member]

    def response_to_uniform(self) -> Reference:
        """A pure policy that costs one evaluation: the first member's best response to the uniform policy."""
        best = certify(self.problem, self.uniform).best_actions
        return Reference(self.pure([actions[:, 0] for actions in best]))

    def pure(self, actions: Any) -> HostPolicy:
        """The policy that takes each population's actions, (T, S)."""
        parts = zip(actions, self.uniform, strict=True)
        return tuple(
            ((own[:, None, None] == np.arange(table.shape[2])[:, None]) & (table > 0)).astype(float)
            for own, table in parts
        )

    def gaps(self, reference: Reference, members: np.ndarray) -> np.ndarray:
        """The policy's exploitability in each member and population."""

        def compute(members: np.ndarray) -> list[np.ndarray]:
            return [self.stack.map(frozen.gaps, reference.policy, members=members)]

        return self._remembered(reference, "gaps", members, compute)[0]

    def flows(self, reference: Reference, members: np.ndarray) -> HostPolicy:
        """Each population's flow in each member, (members, T + 1, S)."""

        def compute(members: np.ndarray) -> list[np.ndarray]:
            parts = zip(self.problem.design.blueprints, reference.policy, strict=True)
            supports = tuple(frozen.support(one, table, self.has_terminal) for one, table in parts)
            entries = 0 if None in supports else self.horizon * frozen.ROWS * self.layout.size
            return list(
                self.stack.map(frozen.laws, reference.policy, supports, members=members, entries=entries)
            )

        return tuple(self._remembered(reference, "flows", members, compute))

    def tables(self, reference: Reference, member: int) -> tuple[frozen.Tables, ...]:
        """One member's frozen model, on the device."""
        return call(frozen.tables, self.stack.design(member), reference.policy)

    def contrasts(self, reference: Reference, members: np.ndarray, other: int) -> tuple[frozen.Contrast, ...]:
        """For each population, the contrast of each member with one other."""
        shared = reference.policy, self.tables(reference, other), np.float64(self.sees_rewards)
        found = self.stack.map(frozen.contrast, *shared, members=members, entries=self.entries)
        self.require_sound(reference, members, [part.distance for part in found], suspect=other)
        return found

    def require_sound(self, reference: Reference, members: np.ndarray, found: Any, suspect: Any = None) -> None:
        """Raise the fault of the first member for which something in `found` is not finite."""
        is_sound = np.all([np.isfinite(part).reshape(len(members), -1).all(axis=1) for part in found], axis=0)
        if is_sound.all():
            return
        culprit = members[is_sound.argmin()]
        for member in [culprit] if suspect is None else [suspect, culprit]:
            problem = read_problem(self.models[member], tables=4)
            if fault := find_fault(problem, reference.policy):
                raise ModelError(f"{self.name(member)}: {fault}")
        raise ModelError(
            f"{self.name(culprit)}: its probabilities or rewards are not valid at a distribution that was "
            f"observed, or else: {overflow(problem)}"
        )

    def _remembered(self, reference: Reference, what: str, members: np.ndarray, compute: Any) -> list[Any]:
        is_known, arrays = reference.known.setdefault(what, (np.zeros(len(self), bool), []))
        if len(new := members[~is_known[members]]):
            self.require_sound(reference, new, found := compute(new))
            arrays[:] = arrays or [np.empty((len(self), *part.shape[1:])) for part in found]
            for array, part in zip(arrays, found, strict=True):
                array[new], is_known[new] = part, True
        return [array[members] for array in arrays]

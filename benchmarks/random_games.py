"""Five families of random games, with 2 to 100 states, 2 to 10 actions and horizons of 5 to 50.

Numbers of states are uniform in their logarithm; actions and horizons are uniform. Random linear and cyclic
games have as many states as actions. Only the congestion games are crowd-averse.
"""

import jax.numpy as jnp
import numpy as np

import populax as px


class Epidemic(px.Game):
    """Groups that mix, each susceptible, infected or perhaps immune. An action is a degree of distancing."""

    contacts: np.ndarray
    recovery: np.ndarray
    waning: float
    costs: np.ndarray
    initial: np.ndarray
    phases: int
    horizon: int

    @property
    def states(self):
        return px.Grid(len(self.contacts), self.phases)

    @property
    def actions(self):
        return len(self.costs)

    def transition(self, t, state, action, field):
        group, phase = self.states.coordinates(state)
        infected = field.states.reshape(self.states.sizes)[:, 1]
        caught = (1 - action / (self.actions - 1)) * (self.contacts[group] @ infected)
        moves = jnp.array([caught, self.recovery[group], self.waning])[phase]
        return px.Outcomes([state, self.states.index(group, (phase + 1) % self.phases)], [1 - moves, moves])

    def reward(self, t, state, action, field):
        return -1.0 * (self.states.coordinates(state)[1] == 1) - self.costs[action]


class Cyclic(px.Game):
    """Each place beats the next and loses to the last. A move fails with probability `inertia`."""

    payoffs: np.ndarray
    inertia: float
    initial: np.ndarray
    horizon: int

    @property
    def states(self):
        return len(self.initial)

    actions = states

    def transition(self, t, state, action, field):
        return px.Outcomes([action, state], [1 - self.inertia, self.inertia])

    def reward(self, t, state, action, field):
        return self.payoffs[state] @ field.states


class Congestion(px.Game):
    """A random graph, some of whose edges close at times. Crowds on places, or on edges, cost."""

    targets: np.ndarray
    is_open: np.ndarray
    gains: np.ndarray
    aversion: np.ndarray
    slip: float
    initial: np.ndarray
    shape: str
    on_edges: bool

    @property
    def states(self):
        return len(self.targets)

    @property
    def actions(self):
        return self.targets.shape[1]

    @property
    def horizon(self):
        return len(self.is_open)

    def allowed(self, t, state, action):
        return self.is_open[t, state, action]

    def transition(self, t, state, action, field):
        return px.Outcomes([self.targets[state, action], state], [1 - self.slip, self.slip])

    def reward(self, t, state, action, field):
        load = self.states * (field.joint[state, action] if self.on_edges else field.states[state])
        cost = {"log": jnp.log(load + 1e-10), "linear": load, "square": load**2}[self.shape]
        return self.gains[state, action] - self.aversion[state] * cost


def random_linear(random, states, actions, horizon):
    return px.games.make("random-linear", size=actions, horizon=horizon, seed=int(random.integers(2**31)))


def garnet(random, states, actions, horizon):
    options = {"cyclic": bool(random.integers(2)), "seed": int(random.integers(2**31))}
    return px.games.make(
        "garnet",
        size=states,
        action_count=actions,
        branching=min(states, 6),
        horizon=horizon,
        discount=1,
        **options,
    )


def epidemic(random, states, actions, horizon):
    phases = 2 if states == 2 else int(random.integers(2, 4))
    groups = states // phases
    infected, sizes = random.uniform(0.02, 0.6, groups), random.dirichlet(np.full(groups, 5))
    return Epidemic(
        contacts=random.uniform(0.5, 1, (groups, groups)),
        recovery=random.uniform(0.1, 0.4, groups),
        waning=random.choice([0, random.uniform(0.05, 0.3)]),
        costs=random.uniform(0.2, 0.8) * np.linspace(0, 1, actions) ** random.choice([1, 2]),
        initial=(sizes * np.array([1 - infected, infected, 0 * infected][:phases])).T,
        phases=phases,
        horizon=horizon,
    )


def cyclic(random, states, actions, horizon):
    size = max(actions, 3)
    wins, losses = (
        random.uniform(0.5, 2, (size, 1)) * np.roll(np.eye(size), shift, axis=1) for shift in (1, -1)
    )
    return Cyclic(wins - losses, random.uniform(0, 0.8), random.dirichlet(np.ones(size)), horizon)


def congestion(random, states, actions, horizon):
    is_open = random.random((horizon, states, actions)) < 0.75
    is_open[..., 0] = True
    return Congestion(
        targets=np.column_stack([np.arange(states), random.integers(states, size=(states, actions - 1))]),
        is_open=is_open,
        gains=random.normal(size=(states, actions)),
        aversion=random.uniform(0.2, 2, states),
        slip=random.choice([0, random.uniform(0, 0.3)]),
        initial=random.dirichlet(np.ones(states)),
        shape=str(random.choice(["log", "linear", "square"])),
        on_edges=bool(random.integers(2)),
    )


FAMILIES = {family.__name__: family for family in (random_linear, garnet, epidemic, cyclic, congestion)}


def draw(family, seed):
    random = np.random.default_rng([list(FAMILIES).index(family), seed])
    states = round(np.exp(random.uniform(np.log(2), np.log(100))))
    return FAMILIES[family](random, states, int(random.integers(2, 11)), int(random.integers(5, 51)))

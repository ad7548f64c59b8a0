"""The baseline for model elimination: its large-class form in vectorised NumPy, for the linear-style class.

It has the savings that this class allows. A kernel is one matrix product, and is normalised only through its
row sums. The first step's kernel is built once for each model, and the last step's never, since no value
needs it. A score takes only the rows that were seen. Equilibria come from the paper's damped best response.
"""

import numpy as np

EMPTY = 1e-11


class Plain:
    def __init__(self, models):
        self.phi, self.mixing, self.initial = models[0].phi, models[0].mixing, models[0].initial
        self.psi = np.stack([model.psi for model in models])
        self.horizon, self.states, self.actions, _ = self.phi.shape
        self.buffers = np.empty((self.horizon, self.states * self.actions, self.states))

    def loadings(self, model, t, law):
        return np.tensordot(law, self.mixing[t], 1) @ self.psi[model, t]

    def kernel(self, model, t, law):
        """Weights (S A, S), valid until this step's are next built, and their row sums."""
        features = self.phi[t].reshape(self.states * self.actions, -1)
        weights = np.matmul(features, self.loadings(model, t, law), out=self.buffers[t])
        return np.abs(weights, out=weights), weights @ np.ones(self.states)

    def flow(self, model, policy, first=None):
        laws, kernels = [self.initial], []
        for t in range(self.horizon - 1):
            weights, totals = first if t == 0 and first else self.kernel(model, t, laws[t])
            laws.append(((laws[t][:, None] * policy[t]).ravel() / totals) @ weights)
            kernels.append((weights, totals))
        return laws, kernels

    def gap(self, model, policy, first=None):
        """The exploitability, and the best response's actions."""
        laws, kernels = self.flow(model, policy, first)
        own = best = -np.log(laws[-1] + EMPTY)
        actions = np.zeros((self.horizon, self.states), int)
        for t in reversed(range(self.horizon - 1)):
            (weights, totals), reward = kernels[t], -np.log(laws[t] + EMPTY)
            q, best_q = ((weights @ ahead / totals).reshape(self.states, -1) for ahead in (own, best))
            own, best, actions[t] = reward + (policy[t] * q).sum(1), reward + best_q.max(1), best_q.argmax(1)
        return self.initial @ (best - own), actions

    def equilibrium(self, model, tol, step=0.02):
        policy, first = np.full(self.phi.shape[:3], 1 / self.actions), self.kernel(model, 0, self.initial)
        for updates in range(2001):
            gap, actions = self.gap(model, policy, first)
            if gap <= tol or updates == 2000:
                return policy, updates, gap
            policy = (1 - step) * policy + step * np.eye(self.actions)[actions]

    def rows(self, model, t, law, states, actions):
        weights = np.abs(self.phi[t, states, actions] @ self.loadings(model, t, law))
        return weights / weights.sum(-1, keepdims=True)

    def adversary(self, pair, laws):
        ahead, policy = np.zeros(self.states), np.empty(self.phi.shape[:3])
        for t in reversed(range(self.horizon)):
            own, other = (self.rows(model, t, laws[model][t], slice(None), slice(None)) for model in pair)
            q = np.abs(own - other).sum(-1) + own @ ahead
            ahead, policy[t] = q.max(1), np.eye(self.actions)[q.argmax(1)]
        return policy

    def eliminate(self, truth, tol=1e-3, delta=1e-3, seed=0, iterations=50, few=5):
        """The policy, the survivors and the number of queries."""
        random, scores, solved = np.random.default_rng(seed), np.zeros(len(self.psi)), {}
        survivors, queries = np.arange(len(self.psi)), 0

        def pick(rows):
            return (rows.cumsum(1)[:, :-1] <= random.random((len(rows), 1))).sum(1)

        def equilibrium(model):
            if model not in solved:
                solved[model] = self.equilibrium(model, tol / 2)[0]
            return solved[model]

        while True:
            ranking = survivors[np.argsort(-scores[survivors])]
            if len(survivors) <= few:
                policy = equilibrium(ranking[0])
                if all(self.gap(model, policy)[0] <= tol for model in ranking[::-1]):
                    return policy, survivors, queries
            reference = equilibrium(random.choice(survivors))
            laws = {model: self.flow(model, reference)[0] for model in {*survivors, truth}}
            played = np.stack([reference, self.adversary(ranking[:2], laws)])
            states = pick(np.tile(self.initial, (2 * iterations, 1)))
            for t in range(self.horizon):
                actions = pick(played[np.arange(2 * iterations) % 2, t, states])
                following = pick(self.rows(truth, t, laws[truth][t], states, actions))
                for model in survivors:
                    rows = self.rows(model, t, laws[model][t], states, actions)
                    scores[model] += np.log(rows[np.arange(len(rows)), following]).sum()
                states = following
            survivors = survivors[scores[survivors] >= scores[survivors].max() - np.log(len(scores) / delta)]
            queries += 2 * iterations

"""MFGLib is too large to install here, so these environments have its interface on NumPy arrays."""

import numpy as np
import pytest

import populax as px


class Tensor(np.ndarray):
    def new_tensor(self, data):
        return np.asarray(data, self.dtype).view(Tensor)

    def detach(self):
        return self

    cpu = detach

    def numpy(self):
        return np.asarray(self)


class Environment:
    """States (2, 3) and actions (2,), with tables that depend on the time and the joint law."""

    T, S, A = 2, (2, 3), (2,)
    random = np.random.default_rng(0)
    mu0 = random.dirichlet(np.ones(6)).reshape(S).view(Tensor)
    pay, moves = random.normal(size=(*S, *A)), random.uniform(size=(*S, *S, *A))

    def reward(self, t, joint):
        return t * self.pay - joint

    def prob(self, t, joint):
        assert t < self.T
        weights = self.moves + joint.sum(axis=-1)[..., None, None, None]
        return weights / weights.sum(axis=(0, 1))


def test_an_environment_is_solved_as_mfglib_would_score_it():
    env = Environment()
    solution = px.solve(px.interop.from_mfglib(env))
    policy, law, joints = solution.policy.reshape(-1, *env.S, *env.A), env.mu0, []
    for t in range(env.T + 1):
        joints.append(law[..., None] * policy[t])
        law = np.einsum("xyrca,rca->xy", env.prob(t, joints[t]), joints[t]).view(Tensor) if t < env.T else None
    best = env.reward(env.T, joints[-1]).max(axis=-1)
    for t in reversed(range(env.T)):
        best = (env.reward(t, joints[t]) + np.einsum("xyrca,xy->rca", env.prob(t, joints[t]), best)).max(
            axis=-1
        )
    own = sum((joint * env.reward(t, joint)).sum() for t, joint in enumerate(joints))
    assert solution.converged
    expected = float(own), float((env.mu0 * best).sum() - own)
    assert (solution.value, solution.exploitability) == pytest.approx(expected, abs=1e-12)


def test_a_fault_in_an_environment_is_named():
    with pytest.raises(ValueError, match="has no `T`"):
        px.interop.from_mfglib("beach_bar")
    with pytest.raises(px.ModelError, match=r"`reward` at t=0.*shape \(2, 3\), but must return \(2, 3, 2\)"):
        px.interop.from_mfglib(type("Flat", (Environment,), {"reward": lambda self, t, joint: self.mu0})())


def test_a_checkpoint_tells_two_environments_of_one_shape_apart(tmp_path):
    px.solve(px.interop.from_mfglib(Environment()), tol=1e-3, checkpoint=tmp_path / "run")
    other = type("Richer", (Environment,), {"pay": 2 * Environment.pay})()
    with pytest.raises(px.DataError, match="another `model"):
        px.solve(px.interop.from_mfglib(other), tol=1e-3, checkpoint=tmp_path / "run")

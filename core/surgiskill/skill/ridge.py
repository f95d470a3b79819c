"""Ridge regression with a mean for each task and a random level for each surgeon in it.

Weights have a prior variance of 1, and so has the noise. `HeldOut` gives in closed form what
`solve` would predict without some rows, which makes validation within validation cheap.
"""

import numpy as np
from scipy import sparse

_FREE = 1e5  # the prior variance of a task's mean, which leaves it as good as unshrunk


def solve(
    inputs: np.ndarray, truth: np.ndarray, tasks: np.ndarray, cells: np.ndarray, effect: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weights, the first task's intercept, and the level of each row's surgeon.

    `cells` number each surgeon in each task, and `effect` is the variance of their levels.
    """
    design = np.hstack([inputs, np.sqrt(_FREE) * np.eye(tasks.max() + 1)[tasks]])
    sizes = np.bincount(cells)[cells, None]
    members = sparse.csc_array((np.ones(len(cells)), cells, np.arange(len(cells) + 1)))

    def by_cell(values: np.ndarray) -> np.ndarray:
        return (members @ values)[cells] / sizes

    # Taking this share of each cell's mean away makes the rows independent again.
    share = 1 - (1 + effect * sizes) ** -0.5
    x, y = (each - share * by_cell(each) if effect else each for each in (design, truth))
    weights = solve_plain(x, y)
    levels = by_cell(truth - design @ weights) * effect * sizes / (1 + effect * sizes)
    return weights[: inputs.shape[1]], np.sqrt(_FREE) * weights[inputs.shape[1]], levels


def solve_plain(inputs: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """By rows or by columns, whichever are fewer."""
    rows, columns = inputs.shape
    if rows < columns:
        return inputs.T @ np.linalg.solve(inputs @ inputs.T + np.eye(rows), truth)
    return np.linalg.solve(inputs.T @ inputs + np.eye(columns), inputs.T @ truth)


class HeldOut:
    """Many regressions of one truth. `kernels` are their inputs' inner products."""

    def __init__(
        self,
        kernels: np.ndarray,
        truth: np.ndarray,
        tasks: np.ndarray,
        cells: np.ndarray,
        effects: np.ndarray,
    ) -> None:
        self.truth, self.cells, self.effects = truth, cells, effects[:, None, None]
        self.kernels = kernels + _FREE * (tasks == tasks[:, None])
        self.inverses = np.linalg.inv(
            self.kernels + self.effects * (cells == cells[:, None]) + np.eye(len(truth))
        )
        self.duals = self.inverses @ truth

    def cells_out(self, rows: np.ndarray) -> np.ndarray:
        """Regression by row by target, without these rows, which make up whole cells."""
        block = self.inverses[:, rows[:, None], rows]
        return self.truth[rows] - np.linalg.solve(block, self.duals[:, rows])

    def each_out(self, likeness: np.ndarray) -> np.ndarray:
        """For each row without itself, with the level of the surgeons that it looks like.

        A row of `likeness` shares 1 among the other rows.
        """
        looks = likeness @ (self.cells == self.cells[:, None])
        hats = (self.kernels + self.effects * looks) @ self.inverses
        own = np.einsum("cii->ci", hats) / np.einsum("cii->ci", self.inverses)
        return hats @ self.truth - own[..., None] * self.duals

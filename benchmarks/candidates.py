"""Try candidates that `best` lacks, on simulated studies, by leaving surgeons out.

    python benchmarks/candidates.py [STUDIES]

Each study has 8 surgeons with habits of their own, 4 trials each, and 2 of 4 biased raters for each
trial. Less skill adds corrections, in two of four gestures only. The error is against the true
skill. This compares methods under those assumptions, and is no measure of accuracy in surgery.
"""

import sys

import numpy as np
import pandas as pd
import torch
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import sem

from surgiskill.features.channels import STATISTICS, measure_channels
from surgiskill.features.sets import CHANNELS, name_columns
from surgiskill.signals import Signal
from surgiskill.skill.ensemble import Ensemble
from surgiskill.skill.model import LIMIT, standardise, take_inputs
from surgiskill.skill.tables import as_markdown

HZ, AXES, GESTURES, RATERS, KERNELS, FOLDS = 10, list("abcdef"), 4, 4, 300, 4


def simulate_trial(rng, script, habit, skill):
    lack, place, parts, gestures = (5 - skill) / 4, script[-1], [], []
    for step, goal in enumerate(script):
        gesture = step % GESTURES
        tries = rng.poisson(0.3 + (2 * lack if gesture < 2 else habit["fuss"]))
        for end in [*rng.normal(goal, 0.4, (tries, 6)), goal * habit["reach"]]:
            t = np.linspace(0, 1, round(HZ * habit["pace"] * rng.uniform(0.8, 1.6)))[:, None]
            parts.append(place + (end - place) * t**3 * (10 - 15 * t + 6 * t**2))
            place, gestures = end, gestures + [gesture] * len(t)
    values = np.vstack(parts)
    return values + rng.normal(0, habit["tremor"] * (1 + lack), values.shape), np.array(gestures)


def measure(values, owner=""):
    found = measure_channels(Signal(values, AXES, HZ)).ravel()
    names = name_columns([owner + axis for axis in AXES], CHANNELS, len(found))
    return dict(zip(names, found, strict=True))


def convolve(values):
    """The share of frames on which each random, dilated kernel passes a random level."""
    rng, steps, shares = np.random.default_rng(0), np.diff(values, axis=0), {}
    for i in range(KERNELS):
        weights, gap = rng.normal(size=9), 2 ** rng.integers(4)
        kernel = np.kron(weights - weights.mean(), np.eye(gap)[0])
        answer = np.convolve(steps[:, i % 6], kernel / np.linalg.norm(kernel))
        shares[f"kernel {i}.share"] = np.mean(answer > rng.normal(0, 0.05))
    return shares


def simulate_study(rng):
    script, biases = rng.normal(size=(4 * GESTURES, 6)), rng.normal(0, 0.5, RATERS)
    rows = []
    for surgeon, usual in enumerate(rng.uniform(1.5, 4.5, 8)):
        pace, tremor, fuss = rng.lognormal(np.log([1, 0.01, 0.7]), [0.15, 0.3, 0.5])
        habit = {"pace": pace, "tremor": tremor, "fuss": fuss, "reach": rng.lognormal(0, 0.15, 6)}
        for skill in rng.normal(usual, 0.5, 4).clip(1, 5):
            values, gestures = simulate_trial(rng, script, habit, skill)
            raters = rng.choice(RATERS, 2, replace=False)
            scores = rng.normal(skill + biases[raters], 0.5).round().clip(1, 5).astype(int)
            row = {"surgeon": surgeon, "skill": skill, "raters": raters, "scores": scores}
            row |= {"values": values, "duration_s": len(values) / HZ, "hz": HZ}
            for gesture in range(GESTURES):
                row |= measure(values[gestures == gesture], f"gesture {gesture} ")
            rows.append(row | measure(values) | convolve(values))
    return pd.DataFrame(rows)


def adjust_for_raters(clips):
    """Each clip's expected score from an average rater, in a cumulative logit model."""
    raters, scores = (np.stack(clips[name]) for name in ("raters", "scores"))

    def loss(values):
        first, gaps, biases, skills = np.split(values, [1, 4, 4 + RATERS])
        cuts = np.r_[-np.inf, np.cumsum([*first, *np.exp(gaps)]), np.inf]
        seen = skills[:, None] + biases[raters]
        chances = expit(cuts[scores] - seen) - expit(cuts[scores - 1] - seen)
        prior = skills @ skills / 18 + biases @ biases / 4 + gaps @ gaps / 8
        return prior - np.log(chances + 1e-12).sum()

    start = np.r_[-4, np.ones(3), np.zeros(RATERS + len(clips))]
    first, gaps, biases, skills = np.split(minimize(loss, start).x, [1, 4, 4 + RATERS])
    cuts = np.cumsum([*first, *np.exp(gaps)])
    return 1 + expit(skills[:, None] + biases.mean() - cuts).sum(axis=1)


def predict_best(train, test, columns, truth):
    ensemble = Ensemble(train, len(train), columns, truth[:, None])
    inputs = take_inputs(test, columns, log=True)
    standard = standardise(inputs, ensemble.means, ensemble.deviations, LIMIT)
    return ensemble.predict(standard, knows_surgeons=False)[:, 0]


def predict_network(train, test, truth):
    """Two convolutions over velocities, summed over time. Its settings were not tuned."""
    torch.manual_seed(0)
    steps = [torch.tensor(np.diff(v, axis=0)).float() for v in [*train["values"], *test["values"]]]
    inputs = 10 * torch.nn.utils.rnn.pad_sequence(steps, batch_first=True).mT
    layers = [torch.nn.Conv1d(6, 8, 9, 3, bias=False), torch.nn.ReLU()]
    layers += [torch.nn.Conv1d(8, 8, 5, 2, bias=False), torch.nn.ReLU()]
    layers += [torch.nn.AdaptiveAvgPool1d(1), torch.nn.Flatten(), torch.nn.BatchNorm1d(8)]
    network = torch.nn.Sequential(*layers, torch.nn.Dropout(0.3), torch.nn.Linear(8, 1))
    optimiser = torch.optim.AdamW(network.parameters(), 0.01, weight_decay=0.1)
    for _ in range(100):
        optimiser.zero_grad()
        errors = network(inputs[: len(train)])[:, 0] - torch.tensor(truth - truth.mean())
        errors.square().mean().backward()
        optimiser.step()
    return network.eval()(inputs[len(train) :])[:, 0].detach().numpy() + truth.mean()


def compare(clips):
    def named(pattern):
        return clips.filter(regex=pattern).columns.tolist()

    usual, errors = [*named(r"^\w\."), "duration_s"], []
    by_gesture = named(rf"^gesture.*\.({'|'.join(STATISTICS)})$")
    for _, test in clips.groupby(clips["surgeon"] % FOLDS):
        train = clips.drop(test.index)
        truth = np.stack(train["scores"]).mean(axis=1)
        predicted = {
            "`constant`": truth.mean(),
            "`best`": predict_best(train, test, usual, truth),
            "With statistics by true gesture": predict_best(train, test, usual + by_gesture, truth),
            "With random kernels": predict_best(train, test, usual + named("^kernel"), truth),
            "On ordinal targets with rater effects": predict_best(
                train, test, usual, adjust_for_raters(train)
            ),
            "A small temporal network": predict_network(train, test, truth),
        }
        errors.append(pd.DataFrame(predicted, test.index).clip(1, 5).sub(test["skill"], axis=0))
    return pd.concat(errors).abs().mean()


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 10)
    found = pd.DataFrame([compare(simulate_study(np.random.default_rng(i))) for i in seeds])
    changes = found.sub(found["`best`"], axis=0)
    columns = {"Error": found.mean(), "Beside `best`": changes.mean(), "Its SE": changes.apply(sem)}
    print(as_markdown({"Simulated studies": pd.DataFrame(columns).map("{:.3f}".format)}))

"""Runs a search as far as its options ask, chooses a model for each target, and refits it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from fastreg._data.source import Folds
from fastreg._native.threads import parallel_map
from fastreg._path.curve import Judging, Results
from fastreg._path.fit import Settings
from fastreg._path.instance import Instance
from fastreg._path.problem import Problem
from fastreg._path.search import Search
from fastreg._path.solutions import Solutions, Start
from fastreg._path.whole_path import WholePath
from fastreg._selection.early_stopping import alphas_to_add
from fastreg._selection.rules import first_best, first_within_one_se, is_flat_at_first
from fastreg._types import Floats, Indices

SINGLE_SPLIT = (
    'alpha_rule="1se" needs a standard error, and so at least two splits with weight, but cv has '
    'one. Use more splits, or alpha_rule="min".'
)
FIRST_DECADES = 0.6  # of an open grid, before the first look at its errors
SEPARATED = 1e-3  # of the first deviance: held-out classes are apart, and it would fall for ever


class Wishes(NamedTuple):
    judging: Judging
    one_se: bool
    store_path: bool
    max_features: int | None
    per_decade: float | None  # alphas, if the grid is open
    preference: Indices | None = None  # positions. A tie goes to the first, whatever its l1_ratio


class Choice(NamedTuple):
    """For one target, or for all tasks together."""

    grids: Floats  # (n_ratios, n_alphas), as far as any was solved
    results: Results  # (n_ratios, n_alphas, n_folds), for the chosen gamma
    ratio: int
    gamma: float
    minimum: int
    one_se: int
    chosen: int
    instance: Instance
    refit: Solutions
    path: Solutions | None
    coverage: float  # how many times over the test sets would fill the rows
    n_planned: int  # the length of the grids, had nothing ended them early
    last_start: Start | None  # one fold's coefficients near the last alpha

    @property
    def whole_fits(self) -> list[Solutions]:
        """Those on all the rows."""
        return [fit for fit in (self.refit, self.path) if fit]


class Selection:
    def __init__(self, folds: Folds, problem: Problem, settings: Settings, wishes: Wishes) -> None:
        self._problem, self._settings, self._wishes = problem, settings, wishes
        is_open = wishes.per_decade is not None
        self._search = Search(folds, problem, settings, wishes.judging, is_open)
        self._ends: Indices = np.full(len(problem.grids), problem.grids.shape[1])
        self._whole_paths: dict[int, WholePath] = {}
        # The objectives of one target, which differ in l1_ratio, are consecutive.
        n_targets = len({objective.target for objective in problem.objectives})
        self._teams = np.arange(len(problem.objectives)).reshape(n_targets, -1)

    def choices(self) -> list[Choice]:
        per_decade, stops = self._wishes.per_decade, self._ends.copy()
        if per_decade is not None:
            stops[:] = 1 + round(FIRST_DECADES * per_decade)
        while self._extend(stops) and per_decade is not None:
            for team in self._teams:  # which goes on together, so that its grids have one length
                more = max(self._wanted(int(i), stops[i], per_decade) for i in team)
                stops[team] += more
                self._ends[team] = self._ends[team] if more else stops[team]
        self._search.finish()
        if self._wishes.one_se and self._search.results.errors.shape[3] == 1:
            raise ValueError(SINGLE_SPLIT)
        return parallel_map(self._choose, list(self._teams))

    def _extend(self, stops: Indices) -> bool:
        """Return whether there was anything to solve."""
        if self._wishes.max_features is not None:
            wanted = np.flatnonzero(np.minimum(stops, self._ends) > self._search.lengths).tolist()
            self._ends[wanted] = parallel_map(lambda i: self._whole(i).extend(stops[i]), wanted)
        np.minimum(stops, self._ends, out=stops)
        if is_new := bool((stops > self._search.lengths).any()):
            self._search.extend(stops)
        return is_new

    def _wanted(self, i: int, length: int, per_decade: float) -> int:
        """How many more alphas this objective asks for."""
        if length == self._ends[i]:
            return 0
        errors = self._search.results.errors[i, :, :length]
        lowest = errors[errors.mean(axis=2).argmin(axis=0), np.arange(length)]
        likelihood = self._problem.objectives[i].likelihood
        if (
            likelihood
            and likelihood.family.has_classes
            and lowest.mean(1).min() < SEPARATED * lowest[0].mean()
        ):
            return 0
        headroom = partial(self._search.headroom, i)
        return alphas_to_add(lowest, per_decade, self._search.coverage, headroom)

    def _whole(self, i: int) -> WholePath:
        if i not in self._whole_paths:
            design, objectives, grids = self._problem
            settings = self._settings.limited(self._wishes.max_features)
            settings = settings if self._wishes.max_features is None else settings.silent()
            self._whole_paths[i] = WholePath(Instance(design, objectives[i]), grids[i], settings)
        return self._whole_paths[i]

    def _least(self, losses: Floats) -> tuple[int, int, int]:
        """The places of the l1_ratio, the gamma and the alpha that have the least mean loss.

        Ties go to the first l1_ratio, the first gamma and the largest alpha.
        """
        means, preference = losses.mean(axis=3), self._wishes.preference
        ranked = np.arange(means.size).reshape(means.shape)
        if preference is not None:
            ranked = ranked[..., preference[preference < means.shape[2]]].T
        best = ranked.flat[first_best(-means.take(ranked.ravel()))]
        ratio, gamma, alpha = map(int, np.unravel_index(best, means.shape))
        return ratio, gamma, alpha

    def _apply_rules(self, errors: Floats, scores: Floats) -> tuple[int, int, int, int]:
        """The places of the best l1_ratio, gamma and alpha, and of the one-standard-error alpha.

        An open grid starts at the empty model. Where a score of classes ends there only because it
        is flat, the deviance decides instead.
        """
        losses, coverage = -scores if scores.size else errors, self._search.coverage
        ratio, gamma, minimum = self._least(losses)
        likelihood = self._problem.objectives[0].likelihood
        has_classes = likelihood is not None and likelihood.family.has_classes
        is_open = self._wishes.per_decade is not None
        is_flat = has_classes and is_open and is_flat_at_first(losses[ratio, gamma])
        if is_flat and minimum == 0:
            ratio, gamma, minimum = self._least(errors)
        one_se = first_within_one_se(losses[ratio, gamma], minimum, coverage)
        if is_flat and one_se == 0:
            one_se = first_within_one_se(errors[ratio, gamma], minimum, coverage)
        return ratio, gamma, minimum, one_se

    def _choose(self, team: Indices) -> Choice:
        (design, objectives, grids), search, wishes = self._problem, self._search, self._wishes
        length = search.lengths[team].max()
        errors, scores, n_nonzero, fits = Results._make(
            part[team, :, :length] for part in search.results
        )
        ratio, gamma, minimum, one_se = self._apply_rules(errors, scores)
        i, chosen = team[ratio], one_se if wishes.one_se else minimum

        blend, start = float(wishes.judging.gammas[gamma]), search.start_near(i, chosen)
        instance, path = Instance(design, objectives[i]), None
        if wishes.store_path or i in self._whole_paths:
            self._whole(i).extend(search.lengths[i])
            start = self._whole(i).solutions().start(chosen)
            path = self._whole(i).solutions(blend) if wishes.store_path else None
            del self._whole_paths[i]
        refit = WholePath(instance, grids[i, [chosen]], self._settings.silent(), start)
        refit.extend(1)
        if path and instance.likelihood:  # whose refit is polished further than its path
            parts = list(map(path.only, range(len(path.gaps))))
            path = Solutions.joined([*parts[:chosen], refit.solutions(), *parts[chosen + 1 :]])
        results = Results(
            errors[:, gamma],
            scores[:, gamma] if scores.size else scores,
            n_nonzero[:, 0],
            fits[:, 0] if fits.size else fits,
        )
        return Choice(
            grids[team, :length], results, ratio, blend, minimum, one_se, chosen, instance,
            refit.solutions(blend), path, search.coverage, grids.shape[1],
            search.start_near(int(i), int(length)),
        )  # fmt: skip

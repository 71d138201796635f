"""Coverage of the certificates on returns.

A certificate with `delta` = 0.05 may be false in 5% of runs. Each table counts how often one was,
and says whether a binomial test finds that count consistent with 5%.

The first certifies one sampling policy again and again, on 200 new episodes of a small slippery
lake whose returns often tie. The true values come from dynamic programming. Ties make the order
statistic and the CVaR cautious.

The second trains a new policy each time, on 500 fixed seeds, and tests it on 200 new episodes. Half
the policies are greedy, and half sample. The true return is taken from 20,000 more episodes.
"""

import copy
import itertools
from collections import Counter

import numpy as np
from scipy.special import softmax

import qertify as qt
from benchmarks.timing import print_table
from qertify.certificates import coverage
from qertify.rl import BANDIT, GATED_MDP, Environment, certify_returns, episode_returns

STEPS, THRESHOLD, TAIL = 5, 7, 0.25
LAKE = {"desc": ["SFH", "FFG"], "reward_schedule": (10, -6, -1), "success_rate": 0.6}


def joint_returns(table, policy):
    """The chance of each pair (the policy's return, random play's). Both meet the same slips."""
    chances = softmax(policy.model.outputs(policy.circuit_inputs(list(table))), axis=1)
    uniform = np.full_like(chances, 1 / 4)

    def moves(player, chances, slip):
        state, earned, is_over = player
        after = Counter()
        for action, chance in enumerate(chances[state]):
            if is_over:
                after[player] += chance
            else:
                _, reached, reward, ends = table[state][action][slip]
                after[reached, earned + reward, ends] += chance
        return after.items()

    now = {((0, 0, False), (0, 0, False)): 1.0}
    slips = [outcome[0] for outcome in table[0][0]]
    for _ in range(STEPS):
        later = Counter()
        for ((ours, theirs), chance), slip in itertools.product(now.items(), range(len(slips))):
            both = itertools.product(moves(ours, chances, slip), moves(theirs, uniform, slip))
            for (first, ours_by), (second, theirs_by) in both:
                later[first, second] += chance * slips[slip] * ours_by * theirs_by
        now = later
    return np.array([(ours[1], theirs[1], chance) for (ours, theirs), chance in now.items()]).T


def exact_cvar(values, chances, tail):
    """By the formula of Rockafellar and Uryasev, which the certificate does not use."""
    return max(cut - chances @ (cut - values).clip(0) / tail for cut in set(values))


def return_coverage(repeats, episodes, delta):
    """For each statement: how often it was false, its mean lower end, and the true value."""
    lake = Environment("FrozenLake-v1", max_steps=STEPS, arguments=LAKE)
    unbounded = copy.copy(lake)
    unbounded.return_range = None
    policy = qt.train_policy(lake, updates=2, greedy=False, certify=False, test_episodes=2).policy
    ours, theirs, chances = joint_returns(lake.make().unwrapped.P, policy)
    wins, losses = chances @ (ours > theirs), chances @ (ours < theirs)
    asked = {"tail": TAIL, "against": "random", "delta": delta}
    trials = []
    for seed in range(repeats):
        ranged = certify_returns(policy, lake, episodes, threshold=THRESHOLD, seed=seed, **asked)
        free = certify_returns(policy, unbounded, episodes, seed=seed, **asked)
        (lead,), (winning,) = ranged.comparisons.values(), free.comparisons.values()
        trials.append(
            {
                "mean": (ranged.mean.return_bound, chances @ ours, np.inf),
                "chance of a threshold": (ranged.chance.bound, chances @ (ours >= THRESHOLD), 1),
                "order statistic": (
                    free.chance.bound,
                    chances @ (ours >= free.chance.threshold),
                    1,
                ),
                "CVaR": (ranged.cvar.bound, exact_cvar(ours, chances, TAIL), np.inf),
                "mean difference": (lead.low, chances @ (ours - theirs), lead.high),
                "chance of winning": (winning.low, wins / (wins + losses), winning.high),
            }
        )
    found = {}
    for name in trials[0]:
        low, truth, high = np.transpose([trial[name] for trial in trials])
        outside = np.maximum(low - truth, truth - high)
        judged = coverage([(0.0, distance) for distance in outside], delta)
        found[name] = judged, low.mean(), truth.mean()
    return found


def trained_coverage(task, repeats, train_episodes, updates, truth_episodes):
    """The coverage of the bound from new episodes, and that of the PAC-Bayes one."""
    environment, circuit = Environment(task), qt.reuploading(4, 1, "linear", readouts="Z3")
    best = environment.return_range[1]
    settings = {"train_episodes": train_episodes, "test_episodes": 200, "updates": updates}
    fresh, pac_bayes = [], []
    for seed in range(repeats):
        result = qt.train_policy(
            environment, circuit, seed=seed, baseline=False, greedy=seed % 2 == 0, **settings
        )
        for trials, bound in ((fresh, result.certificate), (pac_bayes, result.pac_bayes)):
            truth = episode_returns(bound.model, environment, truth_episodes, seed).mean()
            trials.append((bound.risk_bound, best - truth))
    return coverage(fresh), coverage(pac_bayes)


def row(name, judged, bound, truth):
    counts = f"{judged.violations} of {judged.repeats}"
    return name, counts, "yes" if judged.holds else "no", f"{bound:.3f}", f"{truth:.3f}"


def trained_rows():
    for task in (BANDIT, GATED_MDP):
        best = Environment(task).return_range[1]
        found = trained_coverage(task, 200, train_episodes=500, updates=10, truth_episodes=20_000)
        for name, judged in zip(("new episodes", "PAC-Bayes"), found, strict=True):
            yield row(f"{task}, {name}", judged, best - judged.mean_bound, best - judged.mean_risk)


if __name__ == "__main__":
    header = ["Certificate", "Violations", "Consistent", "Mean lower bound", "True value"]
    print("## One policy, against exact values\n")
    found = return_coverage(500, episodes=200, delta=0.05)
    print_table(header, (row(name, *figures) for name, figures in found.items()))
    print("## Trained afresh each time\n")
    print_table(header, trained_rows())

"""When the targets depend on the same few features, selecting for all at once finds them.

python examples/joint_selection.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from fastreg import Lasso, MultiTaskLasso

n_samples, n_features, n_tasks = 100, 50, 20
rng = np.random.default_rng(0)
truth = np.zeros((n_tasks, n_features))
truth[:, rng.choice(n_features, 5, replace=False)] = rng.normal(size=(n_tasks, 5))
X = rng.normal(size=(n_samples, n_features))
Y = X @ truth.T + rng.normal(size=(n_samples, n_tasks))

coefs = {
    "Truth": truth,
    "Lasso": Lasso(alpha=0.2).fit(X, Y).coef_,
    "MultiTaskLasso": MultiTaskLasso(alpha=0.7).fit(X, Y).coef_,
}
figure, axes = plt.subplots(1, 3, figsize=(11, 3), sharey=True, layout="constrained")
for ax, (name, coef) in zip(axes, coefs.items(), strict=True):
    n_used = coef.any(axis=0).sum()
    print(f"{name:14}  {n_used:2} features  coefficient error {np.linalg.norm(coef - truth):.2f}")
    ax.imshow(coef != 0, cmap="Blues", aspect="auto", interpolation="nearest")
    ax.set(title=f"{name}: {n_used} features", xlabel="Feature", yticks=range(0, n_tasks, 5))
axes[0].set_ylabel("Task")
figure.suptitle("Non-zero coefficients")

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()

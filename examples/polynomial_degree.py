"""Under- and over-fitting by polynomial degree, and what a penalty does about it.

python examples/polynomial_degree.py [picture.png]
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

from fastreg import LassoCV, LinearRegression


def truth(x):
    return np.sin(3 * x[:, 0])


rng = np.random.default_rng(0)
x, x_test = rng.uniform(-1, 1, (25, 1)), rng.uniform(-1, 1, (1000, 1))
y, y_test = (truth(points) + rng.normal(0, 0.2, len(points)) for points in (x, x_test))
line = np.linspace(-1, 1, 400)[:, None]

fits = {
    "Degree 1": (1, LinearRegression()),
    "Degree 5": (5, LinearRegression()),
    "Degree 15": (15, LinearRegression()),
    "Degree 15, lasso": (15, LassoCV(standardize=True)),
}
figure, axes = plt.subplots(1, len(fits), figsize=(12, 3.3), sharey=True, layout="constrained")
for ax, (title, (degree, regressor)) in zip(axes, fits.items(), strict=True):
    model = make_pipeline(PolynomialFeatures(degree, include_bias=False), regressor).fit(x, y)
    train = np.mean((model.predict(x) - y) ** 2)
    test = np.mean((model.predict(x_test) - y_test) ** 2)
    print(f"{title:16}  training error {train:.3f}  test error {test:.3f}")
    ax.plot(line, truth(line), color="0.6", linestyle="--", label="truth")
    ax.plot(line, model.predict(line), label="fit")
    ax.plot(x, y, "k.", label="training data")
    ax.set(title=f"{title}\nerror: train {train:.3f}, test {test:.3f}", xlabel="x", ylim=(-2, 2))
axes[0].set_ylabel("y")
axes[0].legend(frameon=False)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1])
else:
    plt.show()

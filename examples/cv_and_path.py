"""The held-out error and the coefficient paths of a lasso on the diabetes data.

python examples/cv_and_path.py [picture.png]

The README's picture is docs/images/cv-and-path.png. The data is that of Efron, Hastie, Johnstone
and Tibshirani (2004), as scikit-learn bundles it. Reading it as a frame needs pandas.
"""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

from fastreg import LassoCV
from fastreg.plot import plot_cv, plot_path

X, y = load_diabetes(return_X_y=True, as_frame=True)
model = LassoCV(cv=10, alpha_rule="1se", store_path=True).fit(X, y)
print("Selected:", *X.columns[model.coef_ != 0])

figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
plot_cv(model, left)
plot_path(model, right)

if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=110)
else:
    plt.show()

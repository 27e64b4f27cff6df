"""The cost model and the size limits.

Work is counted in multiply-adds on data that streams from cache, about 0.15 ns each. Every choice
between methods is made by that count and never by the clock, so that results repeat.

Read a limit as `cost.NAME` during the fit, so that a test can lower it.
"""

PRODUCT_WORK = 0.3  # The work of a multiply-add inside a matrix product.
GEMM_WORK = 0.1  # The same in a float64 product that is large in every direction.
MEMORY_WORK = 2.0  # The work of a multiply-add on data that streams from beyond the cache.
ENTRY_WORK = 6.0  # The work of a stored value of a sparse column, with its scattered partner.
GATHER_WORK = 12.0  # The work of fetching one scattered value of a dense X.
CALL_WORK = 100.0  # The work of starting and finishing a short loop.
PYTHON_WORK = 1e5  # The work of the Python calls that build or extend a Gram matrix.
ROUND_WORK = 1e6  # The work of the Python around one scan.
NUMPY_STEP_WORK = 2.5e6  # The work of the NumPy calls of a Newton step, at any size.
ROWS_WORK = 3e6  # The work of the Python around all the scans and gathers of one fit.

TASK_WORK = 7e5  # This much work repays waking a Python thread.
SHARE_WORK = 4e4  # This much repays handing part of a compiled loop to a waiting worker.
LONGEST_TASK = 2e8  # No task is longer than this, since Ctrl-C is seen only between tasks.
CHECK_INTERVAL = 1e8  # Compiled loops check for Ctrl-C after this much work.
DEAR_STEP = 2e9  # a Newton step this dear uses up sweeps if it fails, so max_iter bounds the time

CACHE_VALUES = 2e6  # A large last-level cache holds this many values for one core.
# Up to this many features all join the working set at once, which saves every scan.
FEW_FEATURES = 80
# So they do if a sweep over all, once for each alpha, takes no more work than this.
SMALL_SWEEP = 1.5e5
FEWEST_ROUNDED = 2**17  # A panel of more values than this, 1 MB, may be held in float32.
FEWEST_COARSE = 2**19  # A dense X of this many values may be scanned in a 16-bit copy.
MOST_COARSE = 2**27  # The most values in such a copy: 270 MB.
LARGEST_GRAM = 6000  # The most features in a working set's Gram matrix: 288 MB.
LARGEST_FACTOR = 8000  # The most features in an updated Cholesky factor: 512 MB.
# The most coefficients of all classes in one factor. With more, each class has its own.
LARGEST_COUPLED_FACTOR = 2000
LARGEST_COPIED = 2**18  # The most values of X that a loss with no L1 term copies: 2 MB.
# The fewest rows in a sample that stands for the curvature of taller data.
FEWEST_HESSIAN_ROWS = 5000
# The most features in a Newton step in NumPy, as Ctrl-C cannot break into its factors.
LARGEST_DENSE_STEP = 2500
LARGEST_ORTHOGONAL_STEP = 1500  # With this many features, an orthogonal step takes seconds.
LARGEST_STEP_MATRIX = 2.5e7  # The most entries in the columns that a Newton step copies: 200 MB.
# With this many features, one covariance matrix takes 3.2 GB, and a fit holds a few.
LARGEST_MOMENTS = 20_000
LARGEST_COVARIANCE = 10_000  # The most coefficients in the covariance of a summary: 800 MB.
MOST_NODEWISE_WORK = 1e14  # Nodewise regressions that take longer than this, hours, are refused.
# The most features in the Gram matrix that separate targets share: 72 MB.
LARGEST_SHARED_GRAM = 3000
# Up to this many features, leave-one-out uses Gram matrices even on fewer rows.
WIDEST_STACKED = 300
STACK_VALUES = 2**19  # One thread holds small problems with this many values at once: 4 MB.
MOST_RESIDUALS = 2**20  # The most values of residuals held at once, unless one solution has more.
# The most values that the paused paths of a search may hold, if they are many: 270 MB.
MOST_PAUSED = 2**25
LARGEST_TRACE = 4000  # Past a matrix of this order, degrees of freedom are estimated.
FULLEST_SPARSE_GRAM = 4.0  # A sparse X'X may have this many entries for each entry of X.
ASSUMED_MEMORY = 64e9  # The bytes of memory to assume, where the system does not say.
MOST_CELLS = 32  # The most groups of rows whose moments are held at once.
# A fit expands a lazy X of up to this many values, because that is quicker: 34 MB.
LARGEST_EXPANDED = 2**22
LARGEST_EXPANSION = 2**28  # The most values of a lazy X that are ever expanded at once: 2.1 GB.
# From this many columns, a lasso keeps state for only the sieve's candidates.
FEWEST_SIEVED = 200_000
# The same limit for polynomial terms, whose gradients are then matrix products.
FEWEST_SIEVED_TERMS = 5000
FEWEST_SIEVED_REMOTE = 2000  # The same limit for a Dask array that is wider than it is long.
# A round of the sieve gathers this many values, unless the support needs more: 34 MB.
CANDIDATE_VALUES = 2**22
FEWEST_CANDIDATES = 100
# From this many rows, a working set of small integers stays in their type.
FEWEST_CODED_ROWS = 4096
NARROW_SPARSE = 200  # sparse ridge with no more rows or columns than this is always factored
# So is sparse ridge that takes fewer multiply-adds than this, about a second's worth.
LARGEST_SPARSE_FACTOR = 2e9
# The most features for active sets in wide non-negative ridge, where each adds a row.
LARGEST_NONNEGATIVE = 1000

# A smooth solver's pass of up to this many multiply-adds gains nothing from float32.
LARGEST_FLOAT64_PASS = 3e4
MOST_GRADIENTS = 16  # The most tasks in such a pass, each of which sums a gradient of its own.

LARGEST_UNTILED = 512  # A square matrix with up to this many rows is one tile: 2 MB.
# Up to this order, our own kernels square and factor matrices. It is by the doubles in their
# vectors: BLAS gains with size, and on Arm may have a matrix unit that they cannot reach.
LARGEST_OWN_SQUARES = {8: 2500, 4: 512, 2: 128}
LARGEST_OWN_SOLVE = 1200  # The same for solves with several vectors.
SMALLEST_TILE = 192  # BLAS spends too long packing a tile with fewer rows.
LARGEST_TILE = 384  # BLAS gains nothing from a tile with more rows.
LONGEST_CALL = 2e8  # Ctrl-C waits for a LAPACK call of this many multiply-adds: under 0.2 s.
# The limit on the shorter side of sparse X, for methods that must factor it.
LARGEST_SPARSE_DIRECT = 20_000
# From this many rows of wide X, float32 products repay their refinement.
FEWEST_ITERATED_ROWS = 400
MOST_PER_ALPHA = 2**17  # The most values held for several alphas at once: 1 MB stays in cache.
# From this many features per target, non-negative ridge uses coordinate descent.
FEWEST_DESCENT_FEATURES = 600
# From this many targets, bounds on leave-one-out scores repay their bookkeeping.
FEWEST_PRUNED_TARGETS = 16

# So many paths share each pass over X. More would add memory, and little speed.
PATHS_IN_STEP = 10

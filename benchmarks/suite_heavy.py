"""The heavy jobs, on fastreg alone: scikit-learn would take most of an hour."""

import fastreg

from .heavy_jobs import HEAVY
from .suite_common import peak_bytes, unit


class Heavy:
    params = (list(HEAVY),)
    param_names = ("job",)
    rounds, number, repeat, warmup_time, timeout = 1, 1, (1, 3, 5.0), 0, 180

    def setup(self, job):
        if getattr(self, "job", None) != job:  # asv sets up again for every repeat
            self.job, self.call = job, HEAVY[job].call(fastreg, *HEAVY[job].load())

    def time_fit(self, job):
        self.call()

    @unit("bytes")
    def track_extra_memory(self, job):
        return peak_bytes(self.call)

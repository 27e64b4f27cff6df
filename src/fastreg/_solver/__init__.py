"""The penalised least-squares solver, in units where every column and y have norm one."""

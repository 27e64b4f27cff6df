"""The solvers of penalised losses, in units where every column and y have norm one."""

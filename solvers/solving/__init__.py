"""One file a solver. Each class is both its part of the task file and, in `solve`, what that part does."""

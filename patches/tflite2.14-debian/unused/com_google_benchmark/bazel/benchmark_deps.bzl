def benchmark_deps(*args, **kwargs):
    pass

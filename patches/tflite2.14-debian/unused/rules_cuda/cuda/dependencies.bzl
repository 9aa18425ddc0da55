def rules_cuda_dependencies(*args, **kwargs):
    pass

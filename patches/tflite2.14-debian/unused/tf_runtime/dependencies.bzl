def tfrt_dependencies(*args, **kwargs):
    pass

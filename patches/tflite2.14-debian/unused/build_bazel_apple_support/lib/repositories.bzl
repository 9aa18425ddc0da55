def apple_support_dependencies(*args, **kwargs):
    pass

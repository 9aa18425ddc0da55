def install_deps(*args, **kwargs):
    pass

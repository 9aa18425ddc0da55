def repositories(*args, **kwargs):
    pass

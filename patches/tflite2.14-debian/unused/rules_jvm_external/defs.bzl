def maven_install(*args, **kwargs):
    pass

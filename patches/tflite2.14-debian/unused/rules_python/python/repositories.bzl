def python_register_toolchains(*args, **kwargs):
    pass

def rules_pkg_dependencies(*args, **kwargs):
    pass

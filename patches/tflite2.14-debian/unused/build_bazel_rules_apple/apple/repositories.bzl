def apple_rules_dependencies(*args, **kwargs):
    pass

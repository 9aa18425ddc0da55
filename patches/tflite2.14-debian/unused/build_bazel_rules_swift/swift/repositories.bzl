def swift_rules_dependencies(*args, **kwargs):
    pass

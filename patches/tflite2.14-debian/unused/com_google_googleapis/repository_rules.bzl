def switched_rules_by_language(*args, **kwargs):
    pass

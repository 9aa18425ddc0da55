def rules_foreign_cc_dependencies(*args, **kwargs):
    pass

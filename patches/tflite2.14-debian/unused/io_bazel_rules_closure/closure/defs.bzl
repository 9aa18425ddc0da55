def filegroup_external(*args, **kwargs):
    pass

def closure_repositories(*args, **kwargs):
    pass

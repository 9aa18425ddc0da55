def package_annotation(*args, **kwargs):
    pass

def pip_parse(*args, **kwargs):
    pass

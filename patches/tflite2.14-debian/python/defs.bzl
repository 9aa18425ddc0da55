# The WORKSPACE hands this to pip_parse, which here does nothing.
interpreter = None

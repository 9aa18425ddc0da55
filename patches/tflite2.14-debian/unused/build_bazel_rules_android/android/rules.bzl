def android_library(*args, **kwargs):
    pass

def android_binary(*args, **kwargs):
    pass

def llvm_configure(*args, **kwargs):
    pass

_VERSION = '2.14.1'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

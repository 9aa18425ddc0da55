_VERSION = '1.13.2'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

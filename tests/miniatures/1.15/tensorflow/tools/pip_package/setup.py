_VERSION = '1.15.5'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

_VERSION = '1.5.0'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

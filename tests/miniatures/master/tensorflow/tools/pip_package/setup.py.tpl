_VERSION = '0.0.0'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

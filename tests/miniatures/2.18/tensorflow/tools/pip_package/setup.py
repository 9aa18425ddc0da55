_VERSION = '2.18.0'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

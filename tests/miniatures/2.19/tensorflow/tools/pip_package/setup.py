_VERSION = '2.19.0'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

_VERSION = '2.9.3'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

_VERSION = '2.2.3'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

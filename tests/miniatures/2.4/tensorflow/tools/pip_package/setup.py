_VERSION = '2.4.4'

REQUIRED_PACKAGES = [
    'numpy >= 1.12.1',
]

#!/bin/sh
patchelf --version >/dev/null && exec python3 "$@"

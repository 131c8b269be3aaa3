#!/bin/sh
# Numba ignores a cache that it cannot write to, so the compiled kernels are copied to /tmp.
set -e
export NUMBA_CACHE_DIR=/tmp/calmon-kernels
if ! cp -RuT /opt/calmon/kernels "$NUMBA_CACHE_DIR"; then
    echo "calmon: /tmp must be writable; mount a tmpfs or an emptyDir there" >&2
    exit 2
fi
exec /opt/calmon/bin/calmon "$@"

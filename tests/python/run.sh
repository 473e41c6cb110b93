#!/usr/bin/env bash
# Runs this folder's tests in the first Python that has what they need. Arguments go to pytest.
set -euo pipefail

for python in python3 /usr/bin/python3; do
    if "$python" -c 'import importlib.util as u, sys
sys.exit(not all(map(u.find_spec, ["pytest", "pandas", "pip", "wheel", "build"])))'; then
        export SPYHOP=$G_TEST_BUILDDIR/spyhop PYTHONPATH=$G_TEST_SRCDIR/python
        exec "$python" -m pytest -q -p no:cacheprovider "$G_TEST_SRCDIR/tests/python" "$@"
    fi
done
echo "no python3 has pytest, pandas, pip, wheel and build; see scripts/packages.txt"
exit 77

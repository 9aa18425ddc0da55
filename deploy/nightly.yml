# Copy this to .github/workflows/ in the repository that holds your recipes.
#
# It needs a runner of your own with tfbuild on its PATH: a hosted one has neither the hours for a build nor a
# disk that lasts until the next night. Serve OUT with any static web server.
name: Nightly wheels

on:
  schedule:
    - cron: "30 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: nightly-wheels
  cancel-in-progress: false

jobs:
  wheels:
    runs-on: [self-hosted, linux]
    timeout-minutes: 1380
    env:
      # Both lie outside the workspace, which each checkout cleans. OUT holds the history, and must be kept.
      OUT: /var/lib/tfbuild/wheels
      TFBUILD_HOME: /var/cache/tfbuild
      URL: https://wheels.example.org/
    steps:
      - uses: actions/checkout@v5
        with:
          # A build runs the code of its source, which should not find the token.
          persist-credentials: false

      # Status 1 (a cell failed) and 3 (one was refused) fail the job; the other cells are published all the same.
      - name: Build and publish
        run: |
          umask 022
          tfbuild nightly recipes/*.toml --out "$OUT" --keep 14 --url "$URL"

      - name: Trim the caches
        if: ${{ !cancelled() }}
        run: tfbuild gc --max-size 50G

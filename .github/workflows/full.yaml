name: Full run

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        command:
          - CRDLIFT_FULL=1 CRDLIFT_SEED=random bash .ci/run
          - npm ci && npm run test:compat
          - npm ci && npm run test:argocd2
    uses: ./.github/workflows/ci.yaml
    with:
      command: ${{ matrix.command }}

name: crdlift plan
description: Plans a chart's upgrade on your clusters, with read-only access, and keeps one comment on the pull request up to date.
inputs:
  args:
    description: The arguments of `crdlift plan`, one on each line. No shell reads them.
    required: true
  name:
    description: Tells apart the comments of several plans on one pull request.
    default: plan
  token:
    description: A token that may write the pull request's comments.
    default: ${{ github.token }}
runs:
  using: composite
  steps:
    # The Action's own checkout has the source, and npm builds the command from it.
    - shell: bash
      working-directory: ${{ github.action_path }}/../../..
      run: test -f dist/crdlift.js || npm ci --no-audit --no-fund
    - shell: bash
      env:
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_TOKEN: ${{ inputs.token }}
      run: node "$GITHUB_ACTION_PATH/comment.mjs"

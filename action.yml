name: zero
description: Review a change, or make the tests pass, with the zero coding agent. See docs/recipes.md.

inputs:
  recipe:
    description: "`review` or `fix`."
    default: review
  zero:
    description: The zero binary, which must lie outside the checkout. Without one, it is built with cargo.
  directory:
    description: The folder to work in.
    default: .
  base:
    description: The ref that a review compares with, and whose conventions count. A fix without one uses HEAD.
    default: ${{ github.event.pull_request.base.sha }}
  instructions:
    description: Words to add to the task.
  test-command:
    description: For `fix`, the program that runs the tests, and its arguments. No shell reads it.
  allow-installs:
    description: For `fix`, `true` gives the network to commands that install packages.
  provider:
    description: As `--provider`.
  model:
    description: As `--model`.
  base-url:
    description: As `--base-url`.
  api-key:
    description: The provider's key. Name the provider too.
  max-turns:
    description: As `--max-turns`.
    default: "40"
  max-cost:
    description: As `--max-cost`, in dollars.
  timeout:
    description: As `--timeout`, in seconds.

outputs:
  exit-code:
    description: zero's exit code.
    value: ${{ steps.zero.outputs.exit-code }}
  approve:
    description: "`true` if a review ended and approved the change, or else `false`."
    value: ${{ steps.zero.outputs.approve }}
  answer-file:
    description: The path of the model's answer. A review's is JSON, with `approve` and `findings`.
    value: ${{ steps.zero.outputs.answer-file }}
  patch-file:
    description: The path of a patch with what a fix changed. Not set if nothing changed.
    value: ${{ steps.zero.outputs.patch-file }}

runs:
  using: composite
  steps:
    - id: zero
      shell: bash
      # An expression in `run` would become part of the script, so inputs travel only as variables.
      env:
        ZERO_INPUT_RECIPE: ${{ inputs.recipe }}
        ZERO_INPUT_ZERO: ${{ inputs.zero }}
        ZERO_INPUT_DIRECTORY: ${{ inputs.directory }}
        ZERO_INPUT_BASE: ${{ inputs.base }}
        ZERO_INPUT_INSTRUCTIONS: ${{ inputs.instructions }}
        ZERO_INPUT_TEST_COMMAND: ${{ inputs.test-command }}
        ZERO_INPUT_ALLOW_INSTALLS: ${{ inputs.allow-installs }}
        ZERO_INPUT_PROVIDER: ${{ inputs.provider }}
        ZERO_INPUT_MODEL: ${{ inputs.model }}
        ZERO_INPUT_BASE_URL: ${{ inputs.base-url }}
        ZERO_INPUT_API_KEY: ${{ inputs.api-key }}
        ZERO_INPUT_MAX_TURNS: ${{ inputs.max-turns }}
        ZERO_INPUT_MAX_COST: ${{ inputs.max-cost }}
        ZERO_INPUT_TIMEOUT: ${{ inputs.timeout }}
      # pyenv and its like would let a file of the checkout choose the Python.
      run: cd "$RUNNER_TEMP" && exec python3 -I "$GITHUB_ACTION_PATH/scripts/action.py"

name: disproof
description: Checks a Conseqa model or a sketch, and fails on a bug that is new and not waived.
inputs:
  model:
    description: The model file, the .conseqa folder or the sketch.
    required: true
  baseline:
    description: A file of earlier results, or git:REF. On a pull request the default is its target branch.
    default: ${{ github.base_ref && format('git:origin/{0}', github.base_ref) || '' }}
  waivers:
    description: A file of waivers.
    default: ""
  args:
    description: More flags for `disproof check`, separated by spaces or lines.
    default: ""
  upload-sarif:
    description: Whether to give the results to code scanning.
    default: "true"
runs:
  using: composite
  steps:
    - id: source
      name: Name this version
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        files=$(find Cargo.toml Cargo.lock src viewer -type f | LC_ALL=C sort)
        digest=$(git hash-object --stdin-paths <<< "$files" | git hash-object --stdin)
        echo "key=disproof-$RUNNER_OS-$RUNNER_ARCH-${ImageOS:-}-$digest" >> "$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/disproof/bin
        key: ${{ steps.source.outputs.key }}
    - name: Build
      if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        rust=$(sed -n 's/^rust-version = "\(.*\)".*/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        rustup toolchain install "$rust" --profile minimal --no-self-update
        cargo "+$rust" install --locked --force --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/disproof"
    # Saved before the gate, since a job that fails saves no cache at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/disproof/bin
        key: ${{ steps.source.outputs.key }}
    - id: gate
      name: Gate
      shell: bash
      env:
        MODEL: ${{ inputs.model }}
        BASELINE: ${{ inputs.baseline }}
        WAIVERS: ${{ inputs.waivers }}
        ARGS: ${{ inputs.args }}
      run: |
        echo "$RUNNER_TEMP/disproof/bin" >> "$GITHUB_PATH"
        sarif=$RUNNER_TEMP/disproof.sarif
        rm -f "$sarif"
        read -r -a flags <<< "${ARGS//$'\n'/ }"
        code=0
        "$RUNNER_TEMP/disproof/bin/disproof" check ${BASELINE:+--baseline "$BASELINE"} ${WAIVERS:+--waivers "$WAIVERS"} \
          --sarif "$sarif" --markdown "$GITHUB_STEP_SUMMARY" "${flags[@]}" -- "$MODEL" || code=$?
        if [[ -f $sarif ]]; then echo "sarif=$sarif" >> "$GITHUB_OUTPUT"; fi
        exit "$code"
    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.gate.outputs.sarif != '' }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.gate.outputs.sarif }}
        category: disproof/${{ inputs.model }}

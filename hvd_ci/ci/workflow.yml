# Builds and tests the cells of matrix.yaml. A change to the matrix never changes this file.
# Its variables and secret are described in hvd-ci's docs/how-to/ci.md.
name: hvd-ci
run-name: ${{ inputs.request && format('hvd-ci {0} [{1}]', inputs.selector, inputs.request) || '' }}

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      selector:
        description: Cells, as selectors with spaces between (empty is all)
        type: string
      suites:
        description: Suites, with spaces between (empty is all)
        type: string
      push:
        description: Push images, which GPU runners need
        type: boolean
        default: true
      compare:
        description: Run id or branch to compare with (empty is the default branch)
        type: string
      request:
        description: Leave empty; `hvd-ci dispatch` finds its run by this
        type: string

permissions: {}

concurrency:
  group: hvd-ci-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

env:
  # What pip installs to get hvd-ci.
  HVD_CI_REQUIREMENT: ${{ vars.HVD_CI_REQUIREMENT }}
  HVD_CI_IMAGE: ${{ vars.HVD_CI_IMAGE }}
  HVD_CI_ENGINE: docker

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # the results to compare with
      packages: read # the images that are already built
    outputs:
      push: ${{ steps.plan.outputs.push }}
      build: ${{ steps.plan.outputs.build }}
      test: ${{ steps.plan.outputs.test }}
    steps:
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      - &python
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - &install
        name: Install hvd-ci
        run: |
          if [ -z "$HVD_CI_REQUIREMENT" ]; then
            echo "::error::Set the repository variable HVD_CI_REQUIREMENT to what pip should install," \
              "such as git+https://example.com/hvd-ci.git@COMMIT, or write that into this workflow's env."
            exit 2
          fi
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet -- "$HVD_CI_REQUIREMENT"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          echo "HVD_CI_CACHE=${HVD_CI_CACHE:-$HOME/.cache/hvd-ci}" >> "$GITHUB_ENV"
      - &login
        name: Log in to the registry
        if: vars.HVD_CI_REGISTRY_USER
        env:
          USERNAME: ${{ vars.HVD_CI_REGISTRY_USER }}
          PASSWORD: ${{ vars.HVD_CI_REGISTRY_USER == 'github-actions' && github.token || secrets.HVD_CI_REGISTRY_PASSWORD }}
        run: |
          [ -n "$PASSWORD" ] || exit 0 # a fork has no secrets
          : "${HVD_CI_IMAGE:?set this repository variable to REGISTRY/REPOSITORY}"
          plugins="${DOCKER_CONFIG:-$HOME/.docker}/cli-plugins"
          export DOCKER_CONFIG="$RUNNER_TEMP/docker" # gone when the job ends
          mkdir -p "$DOCKER_CONFIG" && ln -s "$plugins" "$DOCKER_CONFIG"
          echo "DOCKER_CONFIG=$DOCKER_CONFIG" >> "$GITHUB_ENV"
          docker login --username "$USERNAME" --password-stdin "${HVD_CI_IMAGE%%/*}" <<< "$PASSWORD"
      - name: Plan
        id: plan
        env:
          SELECTOR: ${{ inputs.selector }}
          SUITES: ${{ inputs.suites }}
          COMPARE: ${{ inputs.compare || github.base_ref || github.event.repository.default_branch || github.ref_name }}
          PUSH: >-
            ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
            && (github.event_name != 'workflow_dispatch' || inputs.push)
            && github.secret_source != 'Dependabot' && '--push' || '--no-push' }}
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          read -ra selectors <<< "${SELECTOR//$'\n'/ }"
          read -ra suites <<< "${SUITES//$'\n'/ }"
          hvd-ci plan --locked "$PUSH" --compare="$COMPARE" --base "$RUNNER_TEMP/base" \
            --out "$RUNNER_TEMP/plan" "${suites[@]/#/--suite=}" -- "${selectors[@]}"
          cat "$RUNNER_TEMP/plan/github-output" >> "$GITHUB_OUTPUT"
      - uses: &upload actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: plan, path: "${{ runner.temp }}/plan", overwrite: true, include-hidden-files: true }
      - uses: *upload
        with: { name: base, path: "${{ runner.temp }}/base", overwrite: true, if-no-files-found: ignore }

  build:
    name: build ${{ matrix.name }}
    needs: plan
    # A fork controls the plan, so it is kept out here too.
    if: >-
      (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
      && needs.plan.outputs.build != '[]'
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.build) }}
    runs-on: ${{ matrix.labels }}
    continue-on-error: ${{ matrix.allow_failure }}
    permissions:
      contents: read
      packages: write # the images
    env:
      JOB: ${{ matrix.id }}
    steps:
      - *checkout
      - *python
      - *install
      - *login
      - &disk
        name: Make room for images
        if: runner.environment == 'github-hosted'
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /usr/local/.ghcup
      - &plan
        uses: &download actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with: { name: plan, path: "${{ runner.temp }}/plan" }
      - &restore
        if: matrix.cache
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: &cached |
            ${{ env.HVD_CI_CACHE }}/extensions
            ${{ env.HVD_CI_CACHE }}/ccache
          key: &key ${{ matrix.cache }}${{ github.run_id }}-${{ github.run_attempt }}-${{ matrix.id }}
          restore-keys: ${{ matrix.cache_fallbacks }}
      - name: Build and push
        run: |
          [ ! -d "$RUNNER_TEMP/plan/locks" ] || cp -R "$RUNNER_TEMP/plan/locks/." .
          mapfile -t arguments < "$RUNNER_TEMP/plan/jobs/$JOB"
          hvd-ci build --json "${arguments[@]}" > "$RUNNER_TEMP/$JOB.json"
      - if: ${{ !cancelled() }}
        uses: *upload
        with: { name: "digests-${{ matrix.id }}", path: "${{ runner.temp }}/${{ matrix.id }}.json", overwrite: true }
      - &save
        if: ${{ !cancelled() && matrix.cache }}
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: *cached, key: *key }

  test:
    name: test ${{ matrix.name }}
    needs: [plan, build]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.test != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.test) }}
    # Whatever the plan says, a fork's code runs only on GitHub's machines.
    runs-on: >-
      ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
      && needs.plan.outputs.push == 'true' && matrix.labels || 'ubuntu-latest' }}
    continue-on-error: ${{ matrix.allow_failure }}
    permissions:
      contents: read
      packages: read # the images
    env:
      JOB: ${{ matrix.id }}
      PUSHED: ${{ needs.plan.outputs.push }}
    steps:
      - *checkout
      - *python
      - *install
      - *login
      - *disk
      - *plan
      - if: needs.build.result != 'skipped'
        uses: *download
        with: { pattern: digests-*, merge-multiple: true, path: "${{ runner.temp }}/plan/digests" }
      - *restore
      - name: Test
        # Give this step an `env` with each secret that a suite names under `pass-env`.
        run: |
          [ ! -d "$RUNNER_TEMP/plan/locks" ] || cp -R "$RUNNER_TEMP/plan/locks/." .
          [ "$PUSHED" != true ] || export HVD_CI_DIGESTS="$RUNNER_TEMP/plan/digests"
          mapfile -t arguments < "$RUNNER_TEMP/plan/jobs/$JOB"
          [ ! -d "$RUNNER_TEMP/plan/timings" ] || arguments=(--timings "$RUNNER_TEMP/plan/timings" "${arguments[@]}")
          hvd-ci test --results "$RUNNER_TEMP/results/$JOB" "${arguments[@]}"
      - if: always()
        uses: *upload
        with: { name: "results-${{ matrix.id }}", path: "${{ runner.temp }}/results", overwrite: true }
      - *save

  report:
    name: report
    needs: [plan, build, test]
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - *checkout
      - *python
      - *install
      - *plan
      - uses: *download
        with: { pattern: results-*, merge-multiple: true, path: "${{ runner.temp }}/results" }
      - uses: *download
        with: { pattern: base, merge-multiple: true, path: "${{ runner.temp }}/base" }
      - name: Report
        env:
          TESTS: ${{ needs.plan.outputs.test }}
        run: |
          if [ "$TESTS" = "[]" ]; then
            echo "Nothing was tested: no suite applies to the selected cells." >> "$GITHUB_STEP_SUMMARY"
            exit 0
          fi
          mkdir -p "$RUNNER_TEMP/results"
          [ ! -d "$RUNNER_TEMP/base" ] || compare=(--base "$RUNNER_TEMP/base")
          hvd-ci report "$RUNNER_TEMP/results" --results "$RUNNER_TEMP/results" --github \
            --expect "$RUNNER_TEMP/plan/plan.json" "${compare[@]}"
      - if: always()
        uses: *upload
        with: { name: report, path: "${{ runner.temp }}/results", overwrite: true }
      - name: Check the other jobs
        if: always() && (contains(needs.*.result, 'failure') || contains(needs.*.result, 'cancelled'))
        env:
          RESULTS: plan ${{ needs.plan.result }}, build ${{ needs.build.result }}, test ${{ needs.test.result }}
        run: |
          echo "**Not every job passed:** $RESULTS." >> "$GITHUB_STEP_SUMMARY"
          exit 1

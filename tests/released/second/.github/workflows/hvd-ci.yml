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
      export:
        description: Export the cells that pass
        type: choice
        options: [none, wheel, image, sif]
        default: none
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

jobs:
  plan:
    name: plan
    runs-on: &anywhere >-
      ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
      && github.secret_source != 'Dependabot' && vars.HVD_CI_RUNNER || 'ubuntu-latest' }}
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # the results to compare with
      packages: read # the images that are already built
    outputs:
      push: ${{ steps.plan.outputs.push }}
      build: ${{ steps.plan.outputs.build }}
      test: ${{ steps.plan.outputs.test }}
      export: ${{ steps.plan.outputs.export }}
    steps:
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: recursive
      # Not actions/setup-python, which has Pythons only for Ubuntu.
      - &uv
        uses: astral-sh/setup-uv@20cfd1bf945f4377ade1205e4dbc17946fc9a30d # v10.0.1
        with: { version: 0.13.15, enable-cache: false, add-problem-matchers: false }
      - &install
        name: Install hvd-ci
        id: install
        env:
          ENGINE: ${{ vars.HVD_CI_ENGINE || 'docker' }}
        run: |
          if [ -z "$HVD_CI_REQUIREMENT" ]; then
            echo "::error::Set the repository variable HVD_CI_REQUIREMENT to what pip should install," \
              "such as git+https://example.com/hvd-ci.git@COMMIT, or write that into this workflow's env."
            exit 2
          fi
          engine=${HVD_CI_ENGINE:-$ENGINE} cache=${HVD_CI_CACHE:-$HOME/.cache/hvd-ci}
          if [ "$engine" != docker ] && [ "$engine" != podman ]; then
            echo "::error::Set HVD_CI_ENGINE, on this runner or as a repository variable, to docker or podman."
            exit 2
          fi
          # Away from the project's own settings. uv downloads a Python only if the runner has none that fits.
          uv venv --directory "$RUNNER_TEMP" --python '>=3.10,<3.15' venv
          python="$RUNNER_TEMP/venv/bin/python"
          # Debian's Python has no pip to give.
          "$python" -I -m ensurepip > /dev/null 2>&1 || uv pip install --directory "$RUNNER_TEMP" --python "$python" pip
          "$python" -m pip install --quiet -- "$HVD_CI_REQUIREMENT"
          echo "$RUNNER_TEMP/venv/bin" >> "$GITHUB_PATH"
          printf '%s\n' "HVD_CI_ENGINE=$engine" "HVD_CI_CACHE=$cache" >> "$GITHUB_ENV"
          [ ! -d "$cache/extensions" ] || echo "cache-is-kept=true" >> "$GITHUB_OUTPUT"
          [ ! -d "$cache/passes" ] || echo "passes-are-kept=true" >> "$GITHUB_OUTPUT"
      - &login
        name: Log in to the registry
        if: vars.HVD_CI_REGISTRY_USER
        env:
          USERNAME: ${{ vars.HVD_CI_REGISTRY_USER }}
          PASSWORD: ${{ vars.HVD_CI_REGISTRY_USER == 'github-actions' && github.token || secrets.HVD_CI_REGISTRY_PASSWORD }}
        run: |
          [ -n "$PASSWORD" ] || exit 0 # a fork has no secrets
          : "${HVD_CI_IMAGE:?set this repository variable to REGISTRY/REPOSITORY}"
          engine=${HVD_CI_ENGINE:-docker} registry=${HVD_CI_IMAGE%%/*} theirs=${DOCKER_CONFIG:-$HOME/.docker}
          settings=$theirs/config.json
          if [ "$engine" = podman ]; then
            for file in {"$HOME/.config/containers","/run/containers/$UID","$XDG_RUNTIME_DIR/containers"}/auth.json "$REGISTRY_AUTH_FILE"; do
              [ ! -r "$file" ] || settings=$file
            done
            # As Docker and hvd-ci do, expect no TLS on loopback.
            [[ ! $registry =~ ^(localhost|127\.0\.0\.1)(:|$) ]] || plain=(--tls-verify=false)
          fi
          # The job gets a folder of its own for the password, with the runner's context, plugins and settings.
          export DOCKER_CONFIG="$RUNNER_TEMP/docker" REGISTRY_AUTH_FILE="$RUNNER_TEMP/docker/config.json"
          python -I - "$theirs" "$settings" "$DOCKER_CONFIG" "$registry" << 'END'
          import json, pathlib, sys
          theirs, file, ours = (pathlib.Path(path).absolute() for path in sys.argv[1:4])
          ours.mkdir(mode=0o700)
          for path in {*theirs.glob("*")} - {theirs / "config.json"}:
              (ours / path.name).symlink_to(path)
          settings = json.loads(file.is_file() and file.read_bytes().strip() or "{}")
          logins, helpers = settings.get("auths") or {}, settings.get("credHelpers") or {}
          # A credential helper would outlast the job, so it serves only the other registries.
          if store := settings.pop("credsStore", None):
              helpers = dict.fromkeys(logins, store) | helpers
          hosts = {sys.argv[4], f"index.{sys.argv[4]}"}
          helpers = {name: helper for name, helper in helpers.items() if hosts.isdisjoint(name.split("/"))}
          # With no entry at all, Docker would look for a helper by itself.
          settings |= {"auths": logins or {"none.invalid": {}}, "credHelpers": helpers}
          (ours / "config.json").write_text(json.dumps(settings))
          END
          printf '%s\n' "DOCKER_CONFIG=$DOCKER_CONFIG" "REGISTRY_AUTH_FILE=$REGISTRY_AUTH_FILE" >> "$GITHUB_ENV"
          "$engine" login "${plain[@]}" --username "$USERNAME" --password-stdin "$registry" <<< "$PASSWORD"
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
          EXPORT: ${{ inputs.export != 'none' && inputs.export || '' }}
          EXPORT_TO: ${{ inputs.export == 'image' && vars.HVD_CI_EXPORT_IMAGE || '' }}
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          read -ra selectors <<< "${SELECTOR//$'\n'/ }"
          read -ra suites <<< "${SUITES//$'\n'/ }"
          hvd-ci plan --locked "$PUSH" --compare="$COMPARE" --base "$RUNNER_TEMP/base" \
            ${EXPORT:+"--export=$EXPORT"} ${EXPORT_TO:+"--export-to=$EXPORT_TO"} \
            --out "$RUNNER_TEMP/plan" "${suites[@]/#/--suite=}" -- "${selectors[@]}"
          cat "$RUNNER_TEMP/plan/github-output" >> "$GITHUB_OUTPUT"
      - uses: &upload actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with: { name: plan, path: "${{ runner.temp }}/plan", overwrite: true, include-hidden-files: true }
      - uses: *upload
        with: { name: base, path: "${{ runner.temp }}/base", overwrite: true, if-no-files-found: ignore }
      - &logout
        name: Forget the registry's password
        if: always()
        run: rm -rf "$RUNNER_TEMP/docker"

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
      - *uv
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
        # A runner that keeps its cache needs no copy of it, and another job may be using it.
        if: matrix.cache && !steps.install.outputs.cache-is-kept
        uses: &cache-restore actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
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
        if: ${{ !cancelled() && matrix.cache && !steps.install.outputs.cache-is-kept }}
        uses: &cache-save actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with: { path: *cached, key: *key }
      - *logout

  test:
    name: test ${{ matrix.name }}
    needs: [plan, build]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.plan.outputs.test != '[]' }}
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.test) }}
    # Whatever the plan says, a fork's code runs only on GitHub's machines.
    runs-on: &planned >-
      ${{ (github.event_name != 'pull_request' || github.event.pull_request.head.repo.full_name == github.repository)
      && github.secret_source != 'Dependabot'
      && (needs.plan.outputs.push == 'true' && matrix.labels || vars.HVD_CI_RUNNER) || 'ubuntu-latest' }}
    continue-on-error: ${{ matrix.allow_failure }}
    permissions:
      contents: read
      packages: read # the images
    env:
      JOB: ${{ matrix.id }}
      PUSHED: ${{ needs.plan.outputs.push }}
      # A nightly run, and one on demand, run every test. Their passes serve the others.
      REUSE: ${{ github.event_name != 'schedule' && github.event_name != 'workflow_dispatch' && '--reuse' || '' }}
    steps:
      - *checkout
      - *uv
      - *install
      - *login
      - *disk
      - *plan
      - &digests
        if: needs.build.result != 'skipped'
        uses: *download
        with: { pattern: digests-*, merge-multiple: true, path: "${{ runner.temp }}/plan/digests" }
      - *restore
      - if: env.REUSE && !steps.install.outputs.passes-are-kept
        uses: *cache-restore
        with:
          path: &passes ${{ env.HVD_CI_CACHE }}/passes
          key: &passes-key ${{ matrix.passes }}${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ matrix.passes_fallbacks }}
      - name: Test
        # Give this step an `env` with each secret that a suite names under `pass-env`.
        run: |
          [ ! -d "$RUNNER_TEMP/plan/locks" ] || cp -R "$RUNNER_TEMP/plan/locks/." .
          [ "$PUSHED" != true ] || export HVD_CI_DIGESTS="$RUNNER_TEMP/plan/digests"
          mapfile -t arguments < "$RUNNER_TEMP/plan/jobs/$JOB"
          [ ! -d "$RUNNER_TEMP/plan/timings" ] || arguments=(--timings "$RUNNER_TEMP/plan/timings" "${arguments[@]}")
          hvd-ci test --results "$RUNNER_TEMP/results/$JOB" ${REUSE:+"$REUSE"} "${arguments[@]}"
      - if: always()
        uses: *upload
        with: { name: "results-${{ matrix.id }}", path: "${{ runner.temp }}/results", overwrite: true }
      - *save
      - if: ${{ !cancelled() && !steps.install.outputs.passes-are-kept }}
        uses: *cache-save
        with: { path: *passes, key: *passes-key }
      - *logout

  report:
    name: report
    needs: [plan, build, test]
    if: always()
    runs-on: *anywhere
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - *checkout
      - *uv
      - *install
      - *plan
      - &results
        uses: *download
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

  export:
    name: export
    needs: [plan, build, test]
    # Also after failures: a red cell holds back no green one.
    if: ${{ !cancelled() && github.event_name == 'workflow_dispatch' && needs.plan.outputs.export }}
    strategy:
      matrix:
        include: ${{ fromJSON(needs.plan.outputs.export) }}
    runs-on: *planned
    permissions:
      contents: read
      packages: write # the exported images
    env:
      PUSHED: ${{ needs.plan.outputs.push }}
    steps:
      - *checkout
      - *uv
      - *install
      - *login
      - *disk
      - *plan
      - *digests
      - *results
      - *restore
      - name: Export the green cells
        env:
          SMALL_DISK: ${{ runner.environment == 'github-hosted' && needs.plan.outputs.push }}
        run: |
          [ ! -d "$RUNNER_TEMP/plan/locks" ] || cp -R "$RUNNER_TEMP/plan/locks/." .
          [ "$PUSHED" != true ] || export HVD_CI_DIGESTS="$RUNNER_TEMP/plan/digests"
          mapfile -t arguments < "$RUNNER_TEMP/plan/jobs/export"
          matrix=${arguments[0]} said=$RUNNER_TEMP/said status=0
          trap 'sed "s/^/    /" "$said" >> "$GITHUB_STEP_SUMMARY"' EXIT
          { hvd-ci plan --locked "$matrix" --green "$RUNNER_TEMP/results" --expect "$RUNNER_TEMP/plan/plan.json" \
            > "$RUNNER_TEMP/green"; } 2>&1 | tee "$said"
          mapfile -t cells < "$RUNNER_TEMP/green"
          for cell in "${cells[@]}"; do
            hvd-ci export --to "$RUNNER_TEMP/export" "${arguments[@]}" -- "$cell" | tee -a "$said" || status=$?
            [ "$SMALL_DISK" != true ] || hvd-ci clean --all "$matrix"
          done
          exit "$status"
      - if: ${{ !cancelled() && !matrix.repository }}
        uses: *upload
        with: { name: export, path: "${{ runner.temp }}/export", overwrite: true, compression-level: 0 }
      - *logout

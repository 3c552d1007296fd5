# Copy this to .github/workflows/.
# Set two repository variables: UPGRADE_GATE, the git URL of upgrade-gate, and
# CHART, the OCI address of your published chart.
name: Upgrade test
on: pull_request
permissions:
  contents: read
jobs:
  upgrade:
    runs-on: ubuntu-latest
    env:
      UPGRADE_GATE: ${{ vars.UPGRADE_GATE }}
      CHART: ${{ vars.CHART }}
      # The releases that customers may still run.
      RELEASES: 1.1.0 2.0.0 2.0.1
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - run: pip install "upgrade-gate[cel] @ git+$UPGRADE_GATE"
      - name: Gather the published releases and the next one
        run: |
          helm package chart --dependency-update --destination dist
          for version in $RELEASES; do helm pull "$CHART" --version "$version" --destination dist; done
      - run: stack-preflight lint dist/*.tgz -o github
      - run: stack-preflight matrix dist/*.tgz --expect ci/matrix.json
      - uses: helm/kind-action@v1
        with:
          cluster_name: rehearsal
      - run: stack-preflight rehearse dist/*.tgz --context kind-rehearsal --junit rehearsal.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: rehearsal
          path: rehearsal.xml

# Set the repository variable REGISTRY to the host of GitHub's container registry.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
jobs:
  publish:
    runs-on: ubuntu-latest
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - run: make dist
      - name: Check the tag against the version
        run: |
          test "$(.venv/bin/stack-preflight --version)" = "stack-preflight ${GITHUB_REF_NAME#v}"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
          echo "HOME_PATH=${REGISTRY:?Set the repository variable REGISTRY}/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - name: Log in
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - name: Publish the images
        run: |
          build() { docker buildx build --platform linux/amd64,linux/arm64 --push "$@" .; }
          build --tag "$HOME_PATH/upgrade-gate:$VERSION"
          build --tag "$HOME_PATH/upgrade-gate-helm:$VERSION" --target auto-upgrade
      - name: Publish the charts
        run: for chart in dist/*.tgz; do helm push "$chart" "oci://$HOME_PATH/charts"; done
      - name: Publish the wheel, the source archive and the checksums
        run: gh release create "$GITHUB_REF_NAME" dist/* --generate-notes

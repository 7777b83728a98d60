name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
      # For npm's trusted publishing, which needs no stored token.
      id-token: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3

      # The tests have checked that both charts have the package's version.
      - name: Check the tag
        run: |
          version=$(node --print 'require("./package.json").version')
          test "$GITHUB_REF_NAME" = "v$version"
          echo "VERSION=$version" >> "$GITHUB_ENV"
          echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"

      - name: Package
        run: |
          npm ci
          mkdir -p release/npm
          helm package hooks/chart chart --destination release
          npm pack --pack-destination release/npm

      - name: Publish the image
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$REGISTRY/crdlift:$VERSION" --push .

      - name: Publish the charts
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$GH_TOKEN"
          for chart in release/*.tgz; do helm push "$chart" "oci://$REGISTRY/charts"; done

      - name: Publish the package
        run: npm publish "./release/npm/crdlift-$VERSION.tgz" --access public

      - name: Make the release
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes release/*.tgz

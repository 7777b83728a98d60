name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  build:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - run: |
          npm ci
          digest=$(docker buildx imagetools inspect node:24-alpine --format '{{.Manifest.Digest}}')
          scripts/release --tag "$GITHUB_REF_NAME" --image --node-digest "$digest"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release

  # One job for each channel, so that one that fails stops no other, and can be run again alone.
  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    strategy:
      fail-fast: false
      matrix:
        channel: [charts, image, npm, github]
    permissions:
      contents: write
      packages: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release

      - if: matrix.channel == 'charts'
        uses: azure/setup-helm@v4
        with:
          version: v3.19.0
      - if: matrix.channel == 'charts' || matrix.channel == 'image'
        uses: sigstore/cosign-installer@v3
      - if: matrix.channel == 'charts' || matrix.channel == 'image'
        env:
          TOKEN: ${{ github.token }}
        run: cosign login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - if: matrix.channel == 'charts'
        env:
          TOKEN: ${{ github.token }}
        run: |
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          for chart in charts/*.tgz; do
            helm push "$chart" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts" >pushed 2>&1 || { cat pushed; exit 1; }
            cosign sign --yes "$(sed -n 's/^Pushed: //p' pushed)@$(sed -n 's/^Digest: //p' pushed)"
          done

      - if: matrix.channel == 'image'
        env:
          TOKEN: ${{ github.token }}
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          version=${GITHUB_REF_NAME#v}
          image=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/crdlift
          skopeo copy --all --digestfile digest "oci-archive:image/crdlift-$version.tar" "docker://$image:$version"
          cosign sign --yes "$image@$(cat digest)"

      - if: matrix.channel == 'npm'
        uses: actions/setup-node@v4
        with:
          node-version: 24
          registry-url: https://registry.npmjs.org
      - if: matrix.channel == 'npm'
        env:
          # Only the first publish needs it: npm sets up trusted publishing only for a package that exists.
          NODE_AUTH_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: npm publish ./npm/*.tgz --access public --provenance

      - if: matrix.channel == 'github'
        uses: actions/attest-build-provenance@v2
        with:
          subject-checksums: SHA256SUMS
      - if: matrix.channel == 'github'
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes charts/*.tgz plugin/*.tgz sbom/* SHA256SUMS

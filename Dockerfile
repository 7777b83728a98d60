# crdlift with Helm and the library chart: the sidecar of the Argo CD plugin, and an image for crdlift.image.hasCode.
ARG NODE=node:24-alpine
FROM --platform=$BUILDPLATFORM $NODE AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
# The charts that this image adopts run their hooks on the same Node, if that is given with a digest.
ARG NODE
RUN npm run build && echo "$NODE" >hooks/chart/files/pinned-image

FROM --platform=$BUILDPLATFORM $NODE AS helm
# The version that the tests run, in scripts/src/lab/tools.ts.
ARG HELM_VERSION=3.19.0
ARG TARGETARCH
WORKDIR /helm
RUN archive="helm-v$HELM_VERSION-linux-$TARGETARCH.tar.gz" \
    && wget -q "https://get.helm.sh/$archive" "https://get.helm.sh/$archive.sha256sum" \
    && sha256sum -c "$archive.sha256sum" \
    && tar -xzf "$archive" --strip-components=1

FROM $NODE
RUN ln -s /opt/crdlift/crdlift.mjs /usr/local/bin/crdlift
COPY --from=helm /helm/helm /usr/local/bin/helm
COPY --from=build /src/LICENSE /opt/crdlift/LICENSE
COPY --from=build /src/examples/migrations /opt/crdlift/examples/migrations
COPY --from=build /src/hooks/chart /opt/crdlift/hooks/chart
COPY --from=build /src/dist/crdlift.js /opt/crdlift/crdlift.mjs
USER 65532:65532
ENTRYPOINT ["node", "/opt/crdlift/crdlift.mjs"]

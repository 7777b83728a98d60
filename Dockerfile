# For those who want crdlift as an image. The charts need none: see crdlift.image.hasCode.
FROM node:22-alpine AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build

FROM node:22-alpine
COPY --from=build /src/LICENSE /opt/crdlift/LICENSE
COPY --from=build /src/dist/crdlift.js /opt/crdlift/crdlift.mjs
USER 65532:65532
ENTRYPOINT ["node", "/opt/crdlift/crdlift.mjs"]

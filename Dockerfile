# syntax=docker/dockerfile:1
# uWebSockets.js needs glibc 2.38, so Debian 13 is the oldest base that will do.
FROM node:24-trixie-slim AS base

FROM base AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund \
  && rm -r dist/perf dist/relay/test \
  && chmod +x dist/bin/meridian.js
# The makers of uWebSockets.js publish only on GitHub. Only the binary for this Node and processor is kept.
ADD https://github.com/uNetworking/uWebSockets.js.git#v20.60.0 node_modules/uWebSockets.js
RUN find node_modules/uWebSockets.js -name '*.node' \
  ! -name "uws_linux_$(node -p 'process.arch + "_" + process.versions.modules').node" -delete \
  && node -e "require('uWebSockets.js')"

FROM base
RUN apt-get update && apt-get install -y --no-install-recommends git tini && rm -r /var/lib/apt/lists/* \
  && install -d -o node -g node -m 700 /var/lib/meridian \
  && ln -s /app/dist/bin/meridian.js /usr/local/bin/meridian
COPY --from=build /app/package.json /app/LICENSE /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/migrations /app/migrations
COPY --from=build /app/schema/manifest.json /app/schema/schema.sql /app/schema/
COPY --from=build /app/dist /app/dist
ENV NODE_ENV=production MERIDIAN_BIND=0.0.0.0 MERIDIAN_DATA_DIR=/var/lib/meridian
# By number, which is how Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /var/lib/meridian
EXPOSE 7447
# tini reaps what a killed git leaves behind.
ENTRYPOINT ["tini", "--", "meridian"]
CMD ["serve"]

# From the repository's root:  docker build -f infra/docker/Dockerfile -t brood .
ARG NODE_IMAGE=docker.io/library/node:22-slim
ARG BASE_IMAGE=docker.io/library/debian:trixie-slim

FROM ${NODE_IMAGE} AS npm-packages
WORKDIR /opt/brood
COPY package.json package-lock.json .npmrc ./
RUN npm ci --omit=dev --ignore-scripts --no-audit --no-fund

FROM ${BASE_IMAGE}
WORKDIR /opt/brood
COPY --from=npm-packages /opt/brood ./
ENV PATH=/opt/brood/node_modules/@deno/linux-x64-glibc:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
COPY deno.json LICENSE ./
COPY api api
COPY cli cli
COPY envd envd
COPY infra infra
COPY migrations migrations
COPY openapi openapi
COPY vmm vmm
# The guests' kernel, the built-in templates and Firecracker are in the image, so that a node needs no mirror to start.
# With HYPERVISOR=qemu, Firecracker is left out.
ARG HYPERVISOR=auto
ENV BROOD_CACHE_DIR=/opt/brood/cache
RUN BROOD_HYPERVISOR=${HYPERVISOR} deno run --allow-all infra/setup/main.ts image \
  && apt-get install --yes --no-install-recommends curl tini \
  && apt-get clean && rm -rf /var/lib/apt/lists/* \
  && ln -s /opt/brood/infra/package/brood /usr/local/bin/brood

ENV BROOD_LISTEN=0.0.0.0:8080
EXPOSE 8080
VOLUME ["/var/lib/brood"]
# The first start boots the built-in templates.
HEALTHCHECK --start-period=15m CMD ["curl", "--silent", "--fail", "http://127.0.0.1:8080/health"]
# VMs and daemons are detached from the server, so something else has to reap them.
ENTRYPOINT ["tini", "--", "/opt/brood/infra/docker/entrypoint"]
CMD ["serve"]

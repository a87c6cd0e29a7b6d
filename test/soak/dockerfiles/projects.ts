/** Projects in the styles that people have. Their base images are stand-ins, with busybox and bash. */
import { gzipSync } from "node:zlib";
import { tarOf } from "../../support/image-fixtures.ts";

const raw = (strings) => strings.raw[0].replaceAll("\\${", "${");

/** Each has its files, the options that Docker and Brood share, and the user that its commands should run as. */
export const PROJECTS = {
  "swe-bench": {
    Dockerfile: raw`FROM --platform=linux/x86_64 ubuntu:22.04
ARG DEBIAN_FRONTEND=noninteractive
ENV TZ=Etc/UTC PATH=/opt/miniconda3/bin:$PATH
COPY ./setup_repo.sh /root/
RUN sed -i -e 's/\r$//' /root/setup_repo.sh && /bin/bash /root/setup_repo.sh
RUN echo nonroot:x:1000:1000::/home/nonroot:/bin/sh >>/etc/passwd && mkdir -p /home/nonroot
WORKDIR /testbed/
RUN echo "source /opt/miniconda3/etc/profile.d/conda.sh && conda activate testbed" > /root/.bashrc
`,
    "setup_repo.sh":
      "set -euxo pipefail\r\nmkdir -p /testbed/pkg\r\necho 1 >/testbed/pkg/a.py\r\nchmod -R 777 /testbed\r\n",
  },

  "login-shell": {
    Dockerfile: raw`FROM ubuntu:22.04
SHELL ["/bin/bash", "-o", "pipefail", "-c"]
RUN mkdir -p /opt/envs/{a,b}/{bin,lib} && words=(one two) && echo "\${words[1]}" >/opt/envs/a/picked
RUN (false | true) || echo pipefail >/opt/envs/b/mode
RUN sleep 9000 & echo started >/opt/started
`,
  },

  "terminal-bench": {
    Dockerfile: raw`FROM ghcr.test/bench/python-3-13:20250620
WORKDIR /app
COPY task-deps/ ./
COPY --chmod=0750 task-deps/*.sh /usr/local/bin/
RUN ./generate.sh && rm generate.sh && ln -s data.csv latest && ln data.csv same && mkfifo pipe
`,
    "task-deps/generate.sh": "#!/bin/sh\nseq 100 >data.csv\n",
    "task-deps/.hidden/deep/notes with space.txt": "kept",
  },

  "heredocs": {
    Dockerfile: raw`FROM ubuntu:22.04
ARG PORT=8080
COPY <<END /etc/app/server.conf
listen $PORT
END
COPY --chmod=755 <<"END" /usr/local/bin/greet
#!/bin/sh
echo "hello $USER"
END
RUN <<END
set -e
USER=builder greet >/etc/app/greeting
chmod 4755 /usr/local/bin/greet
END
`,
  },

  "compiled": {
    Dockerfile: raw`FROM ubuntu:22.04 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/root/.cache/build mkdir /out && cat main.go >/out/server && chmod 755 /out/server
FROM scratch
COPY --from=busybox /bin /bin
COPY --from=build --chown=65532:65532 /out/server /server
USER 65532
`,
    "main.go": "package main\n",
    "user": "65532",
  },

  "node": {
    Dockerfile: raw`ARG VERSION=20
FROM ubuntu:\${VERSION} AS base
RUN echo node:x:1000: >>/etc/group && echo node:x:1000:1000::/home/node:/bin/sh >>/etc/passwd && mkdir -p /home/node && rm -f /etc/shadow*
WORKDIR /srv/app
FROM base AS dependencies
RUN --mount=type=bind,source=package.json,target=package.json mkdir node_modules && cp package.json node_modules/lock
FROM base
ENV NODE_ENV=production
COPY --from=dependencies --chown=node:node /srv/app/node_modules node_modules
COPY --chown=node . .
USER node
`,
    ".dockerignore": "node_modules\n**/*.log\n!kept.log\n.env\n",
    "package.json": "{}",
    "node_modules/stale": "",
    "src/debug.log": "",
    "src/index.js": "",
    "kept.log": "",
    ".env": "KEY=1",
    "options": "--build-arg VERSION=22.04",
    "user": "node",
  },

  "archives": {
    "Dockerfile":
      "FROM ubuntu:22.04\nADD data.tar.gz /opt/unpacked/\nCOPY data.tar.gz /opt/\nADD --chown=1001 plain /opt/\n",
    "data.tar.gz": gzipSync(tarOf([
      { path: "tree/", mode: 0o2750, uid: 7, gid: 8 },
      { path: "tree/file", content: "x", mode: 0o600 },
      { path: "tree/link", symlink: "../absent" },
    ])),
    "plain": "text",
  },

  "cuda": {
    Dockerfile: raw`FROM ubuntu:22.04
ARG VERSION=12.4.1
ENV LD_LIBRARY_PATH=/usr/local/cuda/lib64\${LD_LIBRARY_PATH:+:\${LD_LIBRARY_PATH}}
ENV CUDA=\${VERSION} FALLBACK=\${UNSET:-\${VERSION}} SPACED="a  b" QUOTED='$HOME' EMPTY=
ENV LEGACY two words
RUN echo "$VERSION $CUDA" >/version
`,
  },

  "private-packages": {
    Dockerfile: raw`FROM ubuntu:22.04
ARG TOKEN
RUN --mount=type=secret,id=netrc,target=/root/.netrc sha256sum /root/.netrc >/fetched
RUN echo "$TOKEN" | sha256sum >>/fetched
`,
    ".dockerignore": "netrc\n",
    "netrc": "machine packages password hunter2\n",
    "options": "--secret id=netrc,src=netrc --build-arg TOKEN=abc123",
  },

  "targets": {
    Dockerfile: raw`FROM ubuntu:22.04 AS parent
ONBUILD RUN echo triggered >/onbuild
RUN mkdir -p /data/old && echo 1 >/data/old/file && echo 2 >/data/other
FROM parent AS test
RUN rm -r /data/old /bin/vi && mkdir /data/old && chmod 1777 /data/old
COPY --link --from=parent /data/other /data/linked
ENV STAGE=test
VOLUME /data
FROM parent AS release
RUN exit 1
`,
    options: "--target test",
  },
};

# From the checkout: docker build -f deploy/Dockerfile --build-arg OPENCLAW_IMAGE=<the Gateway's image> -t retentiond .
#
# Built on the Gateway's own image, because index refresh and erase run `openclaw`, which must be of the same release.
ARG OPENCLAW_IMAGE=openclaw/openclaw:2026.9.6

FROM ${OPENCLAW_IMAGE} AS python
# The last stage drops root.
# hadolint ignore=DL3002
USER 0
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
COPY pyproject.toml README.md /source/
COPY retentiond /source/retentiond
RUN python3 -m venv /opt/retentiond && /opt/retentiond/bin/pip install --no-cache-dir /source

FROM python
COPY --from=build /opt/retentiond /opt/retentiond
RUN ln -s /opt/retentiond/bin/retentiond /usr/local/bin/retentiond \
    && install -d -o 1000 -g 1000 -m 700 /var/lib/retentiond
# data_dir is below the mount point, which Kubernetes leaves to root. `openclaw` needs a cache that it can write.
ENV HOME=/home/node \
    RETENTIOND_DATA_DIR=/var/lib/retentiond/data \
    XDG_CACHE_HOME=/tmp/retentiond-cache
USER 1000:1000
VOLUME /var/lib/retentiond
HEALTHCHECK --interval=1m --timeout=20s --start-period=2m CMD ["retentiond", "status"]
# Replaces the image's entry point, which would migrate the state under the running Gateway.
ENTRYPOINT ["tini", "-s", "--", "retentiond"]
CMD ["run"]

# Build from the repository's root:
#   docker build -f deploy/Dockerfile -t dropstudy:cpu .
#   docker build -f deploy/Dockerfile -t dropstudy:cuda --build-arg VARIANT=cuda .
ARG VARIANT=cpu

FROM python:3.11-slim-bookworm AS base
ENV PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1
COPY constraints.txt /tmp/constraints.txt

FROM base AS cpu
RUN pip install --no-cache-dir --requirement /tmp/constraints.txt --index-url https://download.pytorch.org/whl/cpu

# PyTorch's default build brings its own CUDA libraries, so only the host's driver is needed.
FROM base AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Triton compiles a small C launcher for each kernel.
# hadolint ignore=DL3008
RUN apt-get update \
 && apt-get install --yes --no-install-recommends gcc libc6-dev \
 && rm -rf /var/lib/apt/lists/* \
 && pip install --no-cache-dir --requirement /tmp/constraints.txt

# hadolint ignore=DL3006
FROM ${VARIANT}
# KubeRay's rayVersion must be the same.
ARG RAY_VERSION=2.61.0
# KubeRay's health checks call wget.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install --yes --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /tmp/constraints.txt "ray[default,tune]==${RAY_VERSION}" /source \
 && useradd --create-home --uid 1000 dropstudy \
 && install --directory --owner dropstudy --group dropstudy /store /cache /data

# Kernels are compiled on first use, for the processor at hand, and the package's own folder is read-only.
ENV DROPSTUDY_STORE=/store DROPSTUDY_CACHE=/cache DROPSTUDY_DATA=/data NUMBA_CACHE_DIR=/cache/numba \
    RAY_USAGE_STATS_ENABLED=0
USER 1000
WORKDIR /home/dropstudy
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["wget", "--quiet", "--output-document=/dev/null", "http://127.0.0.1:8000/health"]
# On this address the server refuses to start without DROPSTUDY_TOKEN.
CMD ["dropstudy", "serve", "--host", "0.0.0.0"]

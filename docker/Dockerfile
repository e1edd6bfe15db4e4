# Every image, one target each. From the repository's root:
#   docker buildx build -f docker/Dockerfile --target serve -t oxycline-serve:0.1.0 .
#
#   serve    the pipeline, for amd64 and arm64
#   edge     the same files, started as an edge node
#   grids    serve, with the libraries for NetCDF, GRIB and the Copernicus services
#   trainer  grids, with torch; it can run every service
#   engine   serve, with TensorRT

# The full image, for its C compiler: faust-streaming has no wheel for arm64.
FROM python:3.11-bookworm AS build
# A pod's root is read-only, so bytecode that is not compiled here is compiled again at every start.
ARG UV_COMPILE_BYTECODE=1
ENV UV_CONSTRAINT=/src/constraints.txt UV_PYTHON=/opt/oxycline/bin/python
WORKDIR /src
COPY pyproject.toml constraints.txt ./
RUN python -m pip install --no-cache-dir --target /opt/uv --constraint constraints.txt uv \
    && python -m venv --without-pip /opt/oxycline \
    && /opt/uv/bin/uv pip install -r pyproject.toml --extra camera

# Dependencies come before the source, so that a change of code reuses their layers.
FROM build AS build-serve
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps .

FROM build AS build-grids
RUN /opt/uv/bin/uv pip install -r pyproject.toml --extra grids
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps .

FROM build AS build-trainer
# Training needs no GPU, and torch's CUDA build is several gigabytes larger. Set this empty for PyPI's build.
ARG TORCH_BACKEND=cpu
RUN /opt/uv/bin/uv pip install -r pyproject.toml --extra all ${TORCH_BACKEND:+"--torch-backend=$TORCH_BACKEND"}
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps .

FROM build AS build-engine
# An engine loads only in the version that built it, so name the one that your nodes have.
ARG TENSORRT=tensorrt-cu13==11.4.0.106
RUN /opt/uv/bin/uv pip install -r pyproject.toml --extra tensorrt "$TENSORRT" nvidia-cuda-runtime
COPY . .
RUN /opt/uv/bin/uv pip install --no-deps .

FROM python:3.11-slim-bookworm AS runtime
LABEL org.opencontainers.image.title="Oxycline" org.opencontainers.image.licenses="Apache-2.0"
RUN useradd --uid 10001 --user-group --home-dir /tmp --no-create-home oxycline \
    && install -d -o 10001 -g 10001 /var/lib/oxycline /var/lib/oxycline-archive
# Numerical libraries would otherwise size their pools from the host, not from the container's limit.
ENV PATH=/opt/oxycline/bin:$PATH HOME=/tmp PYTHONUNBUFFERED=1 OMP_NUM_THREADS=1 OXYCLINE_DATA_DIR=/var/lib/oxycline
USER 10001:10001
WORKDIR /var/lib/oxycline
EXPOSE 8470
HEALTHCHECK --interval=30s --timeout=10s --start-period=120s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8470/healthz')"]
ENTRYPOINT ["oxycline"]
CMD ["run", "/etc/oxycline/oxycline.yaml"]

FROM runtime AS grids
COPY --from=build-grids /opt/oxycline /opt/oxycline

FROM runtime AS trainer
COPY --from=build-trainer /opt/oxycline /opt/oxycline
CMD ["serve", "trainer", "/etc/oxycline/oxycline.yaml"]

FROM runtime AS engine
COPY --from=build-engine /opt/oxycline /opt/oxycline
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/opt/oxycline/lib/python3.11/site-packages/nvidia/cu13/lib
CMD ["serve", "engines", "/etc/oxycline/oxycline.yaml"]

FROM runtime AS serve
COPY --from=build-serve /opt/oxycline /opt/oxycline

FROM serve AS edge
# Readings wait here while the link is down.
VOLUME /var/lib/oxycline
CMD ["edge", "/etc/oxycline/oxycline.yaml"]

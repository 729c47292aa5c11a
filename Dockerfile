FROM python:3.11.14-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
RUN python -m venv --without-pip /opt/orbitwell
COPY requirements.txt ./
RUN python -m pip --python /opt/orbitwell/bin/python install -r requirements.txt
COPY pyproject.toml README.md ./
COPY libs libs
COPY services services
RUN python -m pip --python /opt/orbitwell/bin/python install --no-deps .
# The default embedder comes prepared, so that a container needs no network and no writable root to start.
RUN /opt/orbitwell/bin/python -m orbitwell_instance.bundled_model

FROM python:3.11.14-slim-bookworm
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data orbitwell \
    && install -d -o orbitwell -g orbitwell -m 700 /data
COPY --from=build /opt/orbitwell /opt/orbitwell
# Any other model is downloaded into the data volume.
ENV PATH=/opt/orbitwell/bin:$PATH \
    XDG_CACHE_HOME=/data/cache \
    ORT_DISABLE_TELEMETRY=1 \
    ORBITWELL_DATA=/data \
    ORBITWELL_HOST=0.0.0.0 \
    ORBITWELL_LOG_FORMAT=json \
    ORBITWELL_METRICS_PORT=9464
USER 10001:10001
WORKDIR /data
EXPOSE 7878 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=5m \
    CMD ["python", "-I", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['ORBITWELL_METRICS_PORT']), timeout=4); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["orbitwell"]
CMD ["serve"]

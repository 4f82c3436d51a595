FROM python:3.11-slim-bookworm AS build

WORKDIR /source
RUN python -m venv --without-pip /opt/coxian && python -m venv /installer
COPY requirements.txt ./
RUN /installer/bin/pip --python /opt/coxian install --no-cache-dir --no-compile \
    --requirement requirements.txt
COPY . ./
RUN /installer/bin/pip --python /opt/coxian install --no-cache-dir --no-compile --no-deps .

# The libraries' tests, headers, debugging scripts, notebook widgets and Arrow's network server.
WORKDIR /opt/coxian/lib/python3.11/site-packages
RUN find . -type d -name tests -prune -exec rm -r {} + \
    && find . -type f \( -name '*.js.map' -o -name '*.dev.js' -o -name '*.pyi' \) -delete \
    && rm -rf pyarrow/include pyarrow/src pyarrow/*flight* plotly/labextension /opt/coxian/share \
    && /opt/coxian/bin/python -m compileall -q --invalidation-mode unchecked-hash .


FROM python:3.11-slim-bookworm

COPY --from=build /opt/coxian /opt/coxian
WORKDIR /app
COPY app.py gunicorn.conf.py ./
ENV PATH=/opt/coxian/bin:$PATH \
    COXIAN_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/opt/kernels
# Any user id can write to /data, and nothing else need be writable. Its files are private.
RUN useradd --uid 10001 coxian \
    && install --directory --mode 1777 /data \
    && python -c "import coxian_core; coxian_core.warm_up()" \
    && chown --recursive coxian /opt/kernels \
    && chmod --recursive a+rX /opt/kernels /app
ENV TMPDIR=/data
USER 10001

VOLUME /data
EXPOSE 8050
# On another kind of processor a start compiles the kernels again. http.client uses no proxy.
HEALTHCHECK --interval=30s --timeout=10s --start-period=3m \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8050); c.request('GET', '/health'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["gunicorn", "--bind", "0.0.0.0:8050", "app:server"]

FROM python:3.11-slim-bookworm AS build

WORKDIR /source
RUN python -m venv /opt/coxian
ENV PATH=/opt/coxian/bin:$PATH
COPY requirements.txt ./
RUN pip install --no-cache-dir --requirement requirements.txt
COPY . ./
RUN pip install --no-cache-dir --no-deps .


FROM python:3.11-slim-bookworm

RUN useradd --uid 10001 --create-home coxian \
    && install --directory --owner coxian --mode 700 /data /opt/kernels
COPY --from=build /opt/coxian /opt/coxian
WORKDIR /app
COPY app.py gunicorn.conf.py ./
ENV PATH=/opt/coxian/bin:$PATH \
    COXIAN_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/opt/kernels
USER 10001
RUN python -c "import coxian_core; coxian_core.warm_up()"

VOLUME /data
EXPOSE 8050
# On another kind of processor the first start compiles the kernels again.
HEALTHCHECK --interval=30s --timeout=10s --start-period=3m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8050/health')"]
CMD ["gunicorn", "--bind", "0.0.0.0:8050", "app:server"]

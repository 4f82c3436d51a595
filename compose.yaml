# The larger set-up: nginx, two web containers, two workers and PostgreSQL.
# docs/administrator.md says what to put in .env.
name: coxian

x-coxian: &coxian
  build: .
  restart: unless-stopped
  init: true
  read_only: true
  volumes: ["/data", "${CA_FILE:-/dev/null}:/etc/coxian/ca.pem:ro"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}

x-settings: &settings
  COXIAN_DATABASE_URL: ${COXIAN_DATABASE_URL:-postgresql://coxian:${POSTGRES_PASSWORD}@postgres/coxian}
  COXIAN_PUBLIC_URL: ${COXIAN_PUBLIC_URL:-https://${HOST_NAME:?set it in .env}/coxian}
  # The rest come from .env or the shell. Empty means the default.
  COXIAN_PROXIES: ${COXIAN_PROXIES:-}
  COXIAN_IDLE_SECONDS: ${COXIAN_IDLE_SECONDS:-}
  COXIAN_JOB_THREADS: ${COXIAN_JOB_THREADS:-}
  COXIAN_DEMO: ${COXIAN_DEMO:-}
  COXIAN_OIDC_ISSUER: ${COXIAN_OIDC_ISSUER:-}
  COXIAN_OIDC_CLIENT_ID: ${COXIAN_OIDC_CLIENT_ID:-}
  COXIAN_OIDC_CLIENT_SECRET: ${COXIAN_OIDC_CLIENT_SECRET:-}
  COXIAN_OIDC_NAME_CLAIM: ${COXIAN_OIDC_NAME_CLAIM:-}
  COXIAN_DATA_DIR: ${COXIAN_DATA_DIR:-/data}
  REQUESTS_CA_BUNDLE: ${CA_FILE:+/etc/coxian/ca.pem}

services:
  proxy:
    image: nginx:stable
    restart: unless-stopped
    depends_on: [web]
    ports: ["443:443"]
    networks: [outside, inside]
    volumes:
      - ./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro
      - ${TLS_DIR:?set it in .env}:/etc/nginx/tls:ro

  web:
    <<: *coxian
    deploy: {replicas: 2}
    networks: [inside, outside]  # for the identity provider; no port is published
    environment:
      <<: *settings
      COXIAN_JOB_THREADS: "0"

  worker:
    <<: *coxian
    deploy: {replicas: 2}
    networks: [inside, outside]  # the database may be elsewhere
    command: [coxian, worker]
    environment: *settings
    healthcheck: {disable: true}  # /health on the web containers reports on the workers

  postgres:
    image: postgres:15
    restart: unless-stopped
    networks: [inside]
    # Its error reports would otherwise quote rows.
    command: [postgres, -c, log_error_verbosity=terse, -c, log_min_error_statement=panic]
    environment:
      POSTGRES_USER: coxian
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=coxian]
      interval: 5s
      retries: 20

networks:
  outside:
  inside: {internal: true}

volumes:
  database:

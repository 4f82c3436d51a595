# The larger set-up: nginx, two web containers, two workers, PostgreSQL and Redis.
# docs/administrator.md says what to put in .env.
name: coxian

x-coxian: &coxian
  build: .
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    postgres: {condition: service_healthy}
    redis: {condition: service_started}

x-settings: &settings
  COXIAN_DATABASE_URL: postgresql://coxian:${POSTGRES_PASSWORD:?set it in .env}@postgres/coxian
  COXIAN_REDIS_URL: redis://redis:6379/0
  COXIAN_PUBLIC_URL: https://${HOST_NAME:?set it in .env}/coxian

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
    networks: [inside]  # add "outside" for single sign-on
    environment:
      <<: *settings
      COXIAN_JOB_THREADS: "0"

  worker:
    <<: *coxian
    deploy: {replicas: 2}
    networks: [inside]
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

  redis:
    image: redis:7
    restart: unless-stopped
    networks: [inside]
    command: [redis-server, --save, ""]

networks:
  outside:
  inside: {internal: true}

volumes:
  database:

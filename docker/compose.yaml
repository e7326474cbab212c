name: longline

x-heartbeat: &heartbeat
  test: ["CMD-SHELL", 'find "$$LONGLINE_HEARTBEAT_FILE" -newermt "20 seconds ago" | grep -q .']
  interval: 15s
  start_period: 30s

x-environment: &environment
  LONGLINE_DATABASE_URL: postgresql://longline@postgres/longline
  PGPASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
  LONGLINE_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in docker/.env}@redis:6379/0
  LONGLINE_SEARCH_URL: ${SEARCH_URL:-${LONGLINE_SEARCH_URL:-}}
  LONGLINE_CONTACT: ${CONTACT:-${LONGLINE_CONTACT:-}}
  LONGLINE_HEARTBEAT_FILE: /tmp/heartbeat
  LONGLINE_LOG_FORMAT: ${LONGLINE_LOG_FORMAT:-json}

x-longline: &longline
  image: longline
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s # longer than drain_seconds
  env_file: [{ path: .env, required: false }] # any other setting, and credentials for S3
  environment: *environment
  volumes: ["data:/data"]
  healthcheck: *heartbeat
  logging: &logging
    driver: local # it rotates
  depends_on:
    migrate: { condition: service_completed_successfully }

services:
  postgres:
    image: postgres:17
    command: ["postgres", "-c", "max_connections=300", "-c", "shared_buffers=1GB", "-c", "max_wal_size=4GB"]
    restart: unless-stopped
    shm_size: 1gb
    stop_grace_period: 2m
    environment:
      POSTGRES_USER: longline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in docker/.env}
    volumes: ["database:/var/lib/postgresql/data"]
    logging: *logging
    healthcheck:
      # Over TCP, on which the server that only sets the database up does not listen.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "longline"]
      interval: 5s
      start_period: 1m

  redis:
    image: redis:8
    # It holds nothing that must last.
    command: ["redis-server", "--save", "", "--requirepass", "${REDIS_PASSWORD:?set it in docker/.env}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?set it in docker/.env}
    logging: *logging
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s

  # Without its security plug-in, so it has no published port, and only the other services can reach it.
  opensearch:
    profiles: [opensearch]
    image: opensearchproject/opensearch:3.5.0
    restart: unless-stopped
    environment:
      discovery.type: single-node
      DISABLE_INSTALL_DEMO_CONFIG: "true"
      DISABLE_SECURITY_PLUGIN: "true"
      OPENSEARCH_JAVA_OPTS: -Xms${SEARCH_HEAP:-1g} -Xmx${SEARCH_HEAP:-1g}
    ulimits: { nofile: 65536 }
    volumes: ["search:/usr/share/opensearch/data"]
    logging: *logging
    healthcheck:
      test: ["CMD", "curl", "--fail", "--silent", "http://127.0.0.1:9200/_cluster/health?wait_for_status=yellow"]
      interval: 15s
      start_period: 2m

  migrate:
    <<: *longline
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: { EXTRAS: "${EXTRAS:-}" } # each `up` builds again, and would drop a --build-arg
    pull_policy: build
    command: ["migrate"]
    restart: "no"
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  fetch:
    <<: *longline
    command: ["worker", "fetch"]
    deploy: { replicas: 2 }
    ulimits: { nofile: 65536 }

  process:
    <<: *longline
    command: ["worker", "process"]

  dispatch:
    <<: *longline
    command: ["worker", "dispatch"]

  beat:
    <<: *longline
    command: ["beat"]

  flower:
    <<: *longline
    command: ["flower"]
    environment:
      <<: *environment
      LONGLINE_FLOWER_PASSWORD: ${FLOWER_PASSWORD:?set it in docker/.env}
    ports: ["127.0.0.1:5555:5555"]
    healthcheck:
      <<: *heartbeat
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

  serve:
    <<: *longline
    command: ["serve"]
    environment:
      <<: *environment
      LONGLINE_SERVE_ADDRESS: 0.0.0.0
    ports: ["127.0.0.1:8480:8480"]
    healthcheck:
      <<: *heartbeat
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8480/healthz')"]

volumes:
  database:
  data:
  search:

# teamlore for a team, on one machine. `make up` writes the secrets to .env and starts it.

x-settings: &settings
  TEAMLORE_DATABASE_URL: postgresql://teamlore:${POSTGRES_PASSWORD:?run make up}@postgres/teamlore
  TEAMLORE_REDIS_URL: redis://:${REDIS_PASSWORD:?run make up}@redis:6379/0
  TEAMLORE_QDRANT_URL: http://qdrant:6333
  TEAMLORE_QDRANT_API_KEY: ${QDRANT_API_KEY:?run make up}
  # These are passed on if .env or the shell sets them.
  ANTHROPIC_API_KEY:
  GEMINI_API_KEY:
  OPENAI_API_KEY:
  TEAMLORE_BUDGET_USD_PER_DAY:
  TEAMLORE_FLOWER_URL:
  TEAMLORE_LEASE_SECONDS:
  TEAMLORE_MODEL:
  TEAMLORE_MODEL_API_BASE:
  TEAMLORE_MODEL_API_KEY:
  TEAMLORE_MODEL_PRICE:
  TEAMLORE_DISTILL_MODEL:
  TEAMLORE_DISTILL_MODEL_API_BASE:
  TEAMLORE_DISTILL_MODEL_API_KEY:
  TEAMLORE_DISTILL_MODEL_PRICE:
  TEAMLORE_AUDIT_MODEL:
  TEAMLORE_AUDIT_MODEL_API_BASE:
  TEAMLORE_AUDIT_MODEL_API_KEY:
  TEAMLORE_AUDIT_MODEL_PRICE:
  TEAMLORE_SLEEP_MODEL:
  TEAMLORE_SLEEP_MODEL_API_BASE:
  TEAMLORE_SLEEP_MODEL_API_KEY:
  TEAMLORE_SLEEP_MODEL_PRICE:
  TEAMLORE_LESSON_MODEL:
  TEAMLORE_LESSON_MODEL_API_BASE:
  TEAMLORE_LESSON_MODEL_API_KEY:
  TEAMLORE_LESSON_MODEL_PRICE:
  TEAMLORE_EMBEDDING_MODEL:
  TEAMLORE_EMBEDDING_MODEL_API_BASE:
  TEAMLORE_EMBEDDING_MODEL_API_KEY:
  TEAMLORE_EMBEDDING_MODEL_PRICE:
  TEAMLORE_MODEL_MAX_TOKENS:
  TEAMLORE_MODEL_REASONING_EFFORT:
  TEAMLORE_MODEL_TIMEOUT_SECONDS:
  TEAMLORE_PROVIDER_CONCURRENCY:
  TEAMLORE_PROVIDER_REQUESTS_PER_MINUTE:
  TEAMLORE_TOKEN_REQUESTS_PER_MINUTE:
  TEAMLORE_AUTO_PROMOTE_ENABLED:
  TEAMLORE_AUDIT_HMAC_KEY:
  TEAMLORE_COLD_RETENTION_DAYS:
  TEAMLORE_SLEEP_IDLE_SECONDS:
  TEAMLORE_MCP_PROFILE:
  TEAMLORE_MCP_TOOLS:
  TEAMLORE_RAW_TTL_DAYS:
  TEAMLORE_SCOPE_ALIASES:

x-teamlore: &teamlore
  build: {context: ., dockerfile: deploy/Dockerfile}
  environment: *settings
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # For a model server on this machine. Docker Desktop knows the name, and Linux needs telling.
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes: ["models:/var/lib/teamlore/models"]
  depends_on:
    migrate: {condition: service_completed_successfully}
    redis: {condition: service_healthy}
    qdrant: {condition: service_healthy}

x-timing: &timing
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 30s

x-worker: &worker
  <<: *teamlore
  # Long enough for a running job's provider call. A job cut short runs again.
  stop_grace_period: 150s
  healthcheck:
    <<: *timing
    test: [CMD-SHELL, "find /var/lib/teamlore/worker.alive -mmin -2 | grep -q ."]

services:
  postgres:
    image: postgres:17.6-bookworm
    command: [postgres, -c, max_connections=300]
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: teamlore
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *timing
      # Over TCP, which the server that only initialises the volume does not listen on.
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, teamlore]

  redis:
    image: redis:7.4.6-bookworm
    # It holds only job ids, which the ledger publishes again, so nothing is saved.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?run make up}"]
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make up}
    healthcheck:
      <<: *timing
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  qdrant:
    image: qdrant/qdrant:v1.20.2
    restart: unless-stopped
    environment:
      QDRANT__SERVICE__API_KEY: ${QDRANT_API_KEY:?run make up}
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes: ["qdrant:/qdrant/storage"]
    healthcheck:
      <<: *timing
      # The image has no HTTP client.
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/6333"]

  migrate:
    <<: *teamlore
    command: [migrate]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  gateway:
    <<: *teamlore
    command: [serve, --host, 0.0.0.0]
    environment:
      <<: *settings
      TEAMLORE_ADMIN_TOKEN: ${TEAMLORE_ADMIN_TOKEN:?run make up}
      TEAMLORE_ALLOWED_HOSTS: ${TEAMLORE_ALLOWED_HOSTS:-localhost}
    ports: ["${GATEWAY_ADDRESS:-127.0.0.1:8765}:8765"]
    stop_grace_period: 20s
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/readyz')"]

  worker:
    <<: *worker
    # The kinds of job that mostly wait for a provider.
    command: [worker, --queues, io, --concurrency, "8"]
    deploy: {replicas: 2}

  embedder:
    <<: *worker
    # The kinds that use the processor, such as embedding.
    command: [worker, --queues, cpu, --concurrency, "2"]

  flower:
    <<: *teamlore
    command: [flower, --host, 0.0.0.0]
    environment:
      TEAMLORE_REDIS_URL: redis://:${REDIS_PASSWORD:?run make up}@redis:6379/0
      TEAMLORE_FLOWER_PASSWORD: ${TEAMLORE_FLOWER_PASSWORD:?run make up}
    ports: ["${FLOWER_ADDRESS:-127.0.0.1:5555}:5555"]
    healthcheck:
      <<: *timing
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

volumes:
  postgres:
  qdrant:
  models:

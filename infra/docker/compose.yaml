# Brood with a PostgreSQL of its own. See docs/deploy.md.
name: brood

services:
  brood:
    image: brood
    build:
      context: ../..
      dockerfile: infra/docker/Dockerfile
    # It runs VMs, and makes network namespaces, cgroups and block devices.
    privileged: true
    cgroup: host
    environment:
      BROOD_API_KEY: ${BROOD_API_KEY:?set it in infra/docker/.env}
      DATABASE_URL: postgres://brood:${POSTGRES_PASSWORD:?set it in infra/docker/.env}@postgres/brood
    ports:
      - 127.0.0.1:8080:8080
    volumes:
      - data:/var/lib/brood
      # A container's own /dev would not show the ublk devices that are made later.
      - /dev:/dev
    depends_on:
      postgres:
        condition: service_healthy
    # Stopping pauses every sandbox, and one that is not yet saved when the time is up is lost.
    stop_grace_period: 15m
    restart: unless-stopped

  postgres:
    image: docker.io/library/postgres:17
    environment:
      POSTGRES_USER: brood
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in infra/docker/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=brood]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  data:
  postgres:

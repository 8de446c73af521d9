# An overlay for OpenClaw's docker-compose.yml. From its folder:
#   docker compose -f docker-compose.yml -f /path/to/retentiond/deploy/compose.yaml up -d
services:
  openclaw-gateway:
    volumes:
      # OpenClaw leaves plain-text copies of archives in /tmp/openclaw, and these must go with them.
      - openclaw-tmp:/tmp

  retentiond:
    image: ${RETENTIOND_IMAGE:-retentiond}
    # Never a stranger's image of the same name.
    pull_policy: never
    user: "1000:1000"
    network_mode: service:openclaw-gateway
    # A restarted Gateway gets a new network namespace. This stops the daemon with it, or it would be left in the
    # old one and take a running Gateway for a stopped one.
    pid: service:openclaw-gateway
    depends_on:
      openclaw-gateway:
        condition: service_started
        restart: true
    # The state, the workspaces and /tmp, each at the Gateway's path.
    volumes_from:
      - openclaw-gateway
    volumes:
      - retentiond-data:/var/lib/retentiond
      # The folder, not the file: a mounted file does not follow an editor's save, so a new hold would not bind.
      - ${RETENTIOND_CONFIG_DIR:-./retentiond}:/etc/retentiond:ro
    # The variables that openclaw.json refers to, and the embedding provider's key for index refresh.
    env_file:
      - path: .env
        required: false
    # .env may name these by their paths on the host.
    environment:
      HOME: /home/node
      OPENCLAW_HOME: /home/node
      OPENCLAW_STATE_DIR: /home/node/.openclaw
      OPENCLAW_CONFIG_DIR: /home/node/.openclaw
      OPENCLAW_CONFIG_PATH: /home/node/.openclaw/openclaw.json
      OPENCLAW_WORKSPACE_DIR: /home/node/.openclaw/workspace
      OPENCLAW_GATEWAY_PORT: "18789"
      OPENCLAW_GATEWAY_TOKEN: ${OPENCLAW_GATEWAY_TOKEN:-}
    healthcheck:
      test: [CMD, retentiond, status]
      interval: 1m
      timeout: 20s
      start_period: 2m
    restart: unless-stopped
    stop_grace_period: 90s
    cpu_shares: 512
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      core: 0

volumes:
  openclaw-tmp:
  # The ledger and the vault. `docker compose down --volumes` destroys them.
  retentiond-data:

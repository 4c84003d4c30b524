# One machine, with Ray embedded in the server. Add `-f deploy/compose.gpu.yaml` to train on its GPUs.
name: dropstudy

services:
  dropstudy:
    image: dropstudy:cpu
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      DROPSTUDY_TOKEN: ${DROPSTUDY_TOKEN:?choose a secret, for example with openssl rand -hex 32}
    ports:
      - ${DROPSTUDY_PUBLISH:-127.0.0.1:8000}:8000
    volumes:
      - store:/store
      - cache:/cache
      - ${DROPSTUDY_DATA:-data}:/data:ro
    shm_size: 4gb # Workers read the data from Ray's object store, which lies in shared memory.
    init: true # Reaps Ray's workers when their parent has gone.
    restart: unless-stopped
    stop_grace_period: 30s

volumes:
  store:
  cache:
  data:

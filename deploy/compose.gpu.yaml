# Needs the NVIDIA Container Toolkit on the host.
services:
  dropstudy:
    image: dropstudy:cuda
    build:
      args:
        VARIANT: cuda
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: all, capabilities: [gpu] }

FROM redis:7.4
USER 999:999
WORKDIR /tmp
ENTRYPOINT []
CMD ["redis-server", "--protected-mode", "no"]

FROM condaforge/miniforge3:24.11.3-0
RUN conda install --yes seaweedfs=4.18
USER 999:999
WORKDIR /tmp
ENTRYPOINT []
CMD ["weed"]

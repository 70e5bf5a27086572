# Stand-ins for rayproject/ray, with the same user, and conda's Python in the same closed home.
ARG PYTHON=3.11
ARG LOCK=ray.txt

FROM condaforge/miniforge3:24.11.3-0 AS bare-python
ARG PYTHON
RUN conda create --yes --copy --prefix /home/ray/anaconda3 python=${PYTHON} pip

FROM bare-python AS python-and-conda
RUN conda install --yes --copy --prefix /home/ray/anaconda3 conda=26.3.2 \
    && conda create --yes --copy --prefix /opt/uv uv=0.12.21

FROM debian:bookworm-slim AS home
ARG LOCK
RUN useradd --uid 1000 --gid 100 --create-home --shell /bin/bash ray && chmod 750 /home/ray
COPY --chown=1000:100 ci/images/bashrc /home/ray/.bashrc
COPY --chown=1000:100 ci/images/profile /home/ray/.profile
COPY ci/locks/${LOCK} /tmp/lock.txt
USER 1000
ENV HOME=/home/ray LANG=C.UTF-8 LC_ALL=C.UTF-8 TZ=America/Los_Angeles \
    PATH=/home/ray/anaconda3/bin:$PATH:/usr/local/nvidia/bin LD_LIBRARY_PATH=:/usr/local/nvidia/lib64
WORKDIR /home/ray
CMD ["bash"]

FROM home AS small
COPY --from=bare-python --chown=1000:100 /home/ray/anaconda3 /home/ray/anaconda3
RUN pip install --no-cache-dir --require-hashes --requirement /tmp/lock.txt \
    && echo 'export PATH=$HOME/anaconda3/bin:$PATH' >>.bashrc

FROM home AS official
COPY --from=python-and-conda --chown=1000:100 /home/ray/anaconda3 /home/ray/anaconda3
COPY --from=python-and-conda /opt/uv/bin/uv /usr/local/bin/
COPY ci/locks/ray-base.txt /tmp/base.txt
RUN conda init && echo 'export PATH=$HOME/anaconda3/bin:$PATH' >>.bashrc \
    && uv pip install --system --no-cache --no-deps --requirements /tmp/base.txt \
    && pip install --no-cache-dir --require-hashes --requirement /tmp/lock.txt \
    && python -c 'import ray'

# A small stand-in for rayproject/ray, with the same user and home.
ARG PYTHON=3.11
FROM python:${PYTHON}-slim-bookworm
ARG LOCK=ray.txt
RUN useradd --uid 1000 --gid 100 --create-home --shell /bin/bash ray && chmod 755 /home/ray
USER 1000:100
ENV HOME=/home/ray PATH=/home/ray/anaconda3/bin:$PATH
WORKDIR /home/ray
COPY ci/locks/${LOCK} /tmp/lock.txt
RUN python -m venv anaconda3 && pip install --no-cache-dir --require-hashes --requirement /tmp/lock.txt
CMD ["bash"]

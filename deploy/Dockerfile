# From the repository's root: docker build -f deploy/Dockerfile -t teamlore:0.1.0 .
FROM python:3.11.13-slim-bookworm AS build
RUN python -m venv /opt/teamlore
WORKDIR /source
COPY pyproject.toml README.md deploy/constraints.txt ./
COPY shared shared
COPY services services
COPY workers workers
RUN --mount=type=cache,target=/root/.cache/pip /opt/teamlore/bin/pip install -c constraints.txt .

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --user-group --home-dir /var/lib/teamlore teamlore \
    && install -d -o teamlore -g teamlore /var/lib/teamlore /var/lib/teamlore/models
COPY --from=build /opt/teamlore /opt/teamlore
ENV PATH=/opt/teamlore/bin:$PATH \
    TEAMLORE_HOME=/var/lib/teamlore \
    HF_HOME=/var/lib/teamlore/models
USER 10001:10001
WORKDIR /var/lib/teamlore
ENTRYPOINT ["teamlore"]
CMD ["serve", "--host", "0.0.0.0"]

# One target for each service: docker build --target processor .

# Any image with Python 3.11 or later as python3, and its venv module.
ARG BASE=python:3.13-slim-trixie
ARG RUST=rust:1-slim-trixie
# rhai-prebuilt takes the wheel that `make rhai` has put in dist/.
ARG RHAI=rhai-built

FROM ${BASE} AS wheel
RUN python3 -m venv /tools
COPY pyproject.toml README.md /source/
COPY core /source/core
COPY services /source/services
COPY operator /source/operator
COPY cli /source/cli
RUN /tools/bin/pip wheel --quiet --no-deps --wheel-dir /wheels /source

FROM ${RUST} AS rhai-built
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY requirements.lock /
RUN python3 -m venv /tools && /tools/bin/pip install --quiet $(grep '^maturin==' /requirements.lock)
COPY native/rhai /source
RUN /tools/bin/maturin build --release --locked --manifest-path /source/Cargo.toml --out /wheels

FROM scratch AS rhai-prebuilt
COPY dist/headrace_rhai-*.whl /wheels/

FROM ${RHAI} AS rhai

# What every service needs: Headrace itself, and the Kafka and Redis clients.
FROM ${BASE} AS common
ENV PATH=/opt/headrace/bin:$PATH PYTHONUNBUFFERED=1 HEADRACE_STATE=/tmp/headrace
RUN python3 -m venv /opt/headrace && mkdir /data
COPY requirements.lock tools/install-extra /opt/headrace/
COPY --from=wheel /wheels /opt/headrace/
RUN /opt/headrace/install-extra cluster
WORKDIR /data
ENTRYPOINT ["headrace"]

FROM common AS scripting
COPY --from=rhai /wheels /opt/headrace/
RUN /opt/headrace/install-extra routes /opt/headrace/headrace_rhai-*.whl

FROM scripting AS processor
USER 65532:65532
CMD ["serve", "processor"]

FROM scripting AS aggregator
USER 65532:65532
CMD ["serve", "aggregator"]

# It compiles scripts to check them.
FROM scripting AS operator
RUN /opt/headrace/install-extra operator
USER 65532:65532
CMD ["serve", "operator"]

# It runs Routes to replay them.
FROM scripting AS console
RUN /opt/headrace/install-extra console
USER 65532:65532
CMD ["serve", "console"]

FROM common AS opcua-adapter
RUN /opt/headrace/install-extra opcua
USER 65532:65532

FROM common AS modbus-adapter
RUN /opt/headrace/install-extra modbus
USER 65532:65532

FROM common AS file-writer
RUN /opt/headrace/install-extra file
USER 65532:65532

FROM common AS timescale-writer
RUN /opt/headrace/install-extra timescale
USER 65532:65532

FROM common AS mqtt-writer
RUN /opt/headrace/install-extra mqtt
USER 65532:65532

FROM common AS kafka-writer
USER 65532:65532

FROM common AS kinesis-writer
RUN /opt/headrace/install-extra kinesis
USER 65532:65532

FROM common AS simulator
RUN /opt/headrace/install-extra opcua,modbus
USER 65532:65532
CMD ["simulate", "--host", "0.0.0.0"]

# Go cross-compiles, so no stage runs under emulation.
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/dataflow ./cmd/dataflow \
    && mkdir /out/data

# It has the public root certificates, and no shell.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/dataflow /usr/local/bin/dataflow
COPY --from=build --chown=65532:65532 /out/data /var/lib/dataflow
USER 65532:65532
# This makes /var/lib/dataflow every command's default --data-dir.
ENV XDG_STATE_HOME=/var/lib
VOLUME /var/lib/dataflow
ENTRYPOINT ["dataflow"]
CMD ["run", "/etc/dataflow"]

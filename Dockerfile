# One image for every node, and for the CLI. See docs/deploy.md.
FROM docker.io/library/golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /out/ ./cmd/tideway

# Jobs run in the worker's container, so it has what they may need: a C library, root certificates and time zones.
FROM docker.io/library/debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/go/lib/time/zoneinfo.zip /usr/share/
ENV ZONEINFO=/usr/share/zoneinfo.zip HOME=/var/lib/tideway
COPY --from=build /out/tideway /usr/local/bin/
RUN install -d -o 65532 -g 65532 /var/lib/tideway
USER 65532:65532
WORKDIR /var/lib/tideway
ENTRYPOINT ["tideway"]
CMD ["--help"]

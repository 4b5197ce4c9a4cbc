# `make image` makes an image of this shape with no daemon. Change the two together.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN mkdir -p /out/usr/bin /out/etc/ssl/certs && mkdir -m 1777 /out/tmp \
 && cp /etc/ssl/certs/ca-certificates.crt /out/etc/ssl/certs/ && cp LICENSE /out/ \
 && CGO_ENABLED=0 GOARCH=$TARGETARCH go build -tags grpcnotrace -trimpath \
    -ldflags "-s -w -X github.com/tidyscale/tidyscale/internal/cli.version=$VERSION" \
    -o /out/usr/bin/tidyscale ./cmd/tidyscale

FROM scratch
COPY --from=build /out/ /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/tidyscale"]

# tools/release makes the image's files, here and for `make image`.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG VERSION=devel
RUN go -C tools/release run . -version "$VERSION" -platforms "linux/$TARGETARCH" rootfs \
 && mkdir /rootfs && tar -x -f dist/rootfs.tar -C /rootfs

FROM scratch
COPY --from=build /rootfs/ /
ARG VERSION=devel
LABEL org.opencontainers.image.title=tidyscale
LABEL org.opencontainers.image.version=$VERSION
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/tidyscale"]

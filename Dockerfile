FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.release=$VERSION" -o /out/perdure ./cmd/perdure \
    && scripts/notices /out/THIRD-PARTY-NOTICES.txt \
    && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/perdure /usr/local/bin/
COPY --from=build /src/LICENSE /out/THIRD-PARTY-NOTICES.txt /usr/share/doc/perdure/
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# These addresses reach beyond loopback, so the server does not start without a token.
ENV PERDURE_STORE=/data PERDURE_GRPC=:4001 PERDURE_HTTP=:8082
VOLUME /data
EXPOSE 4001 8082
ENTRYPOINT ["perdure"]
CMD ["serve"]

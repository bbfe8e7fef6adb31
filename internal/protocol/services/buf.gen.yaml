version: v2
# Generates only the gRPC stubs. protoc-gen-go must not run on these files: see doc.go.
# Paths are relative to internal/protocol, where go generate runs buf.
inputs:
  - directory: .
    paths: [services]
plugins:
  - local: [go, tool, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/perdure-dev/perdure/internal/protocol

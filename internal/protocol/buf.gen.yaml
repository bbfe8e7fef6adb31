version: v2
# Generates the messages. The plugins are tools of the main module, so that their versions match the runtime libraries.
inputs:
  - directory: .
    paths: [perdure]
plugins:
  - local: [go, tool, protoc-gen-go]
    out: .
    opt: module=github.com/perdure-dev/perdure/internal/protocol
  - local: [go, tool, protoc-gen-go-vtproto]
    out: .
    opt:
      - module=github.com/perdure-dev/perdure/internal/protocol
      - features=marshal+unmarshal+size

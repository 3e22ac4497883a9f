version: v2
inputs:
  - directory: proto
    exclude_paths: [proto/google]
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  # Encoding without reflection, for the messages that every step sends and stores.
  - local: [go, tool, protoc-gen-go-vtproto]
    out: gen
    opt: [paths=source_relative, features=equal+marshal+unmarshal+size]
    strategy: all
    types:
      - brood.bus.v1
      - brood.store.v1
      - brood.v1.TextDelta
      - brood.v1.CommandOutput
  - local: [go, -C, tools, tool, protoc-gen-go-grpc]
    out: gen
    opt: paths=source_relative
  - local: [go, -C, tools, tool, protoc-gen-grpc-gateway]
    out: gen
    opt: paths=source_relative
  - local: [go, -C, tools, run, ./protoc-gen-console-types]
    out: gen
    strategy: all
  - local: [go, -C, tools, run, ./protoc-gen-openapi]
    out: gen
    strategy: all

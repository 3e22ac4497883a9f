version: v2
inputs:
  - directory: proto
    exclude_paths: [proto/google]
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: [go, -C, tools, tool, protoc-gen-go-grpc]
    out: gen
    opt: paths=source_relative
  - local: [go, -C, tools, tool, protoc-gen-grpc-gateway]
    out: gen
    opt: paths=source_relative
  - local: [go, -C, tools, run, ./protoc-gen-console-types]
    out: gen
    strategy: all

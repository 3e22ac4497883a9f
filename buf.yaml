version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
    - COMMENT_MESSAGE
    - COMMENT_ENUM
    - COMMENT_RPC
    - COMMENT_SERVICE
  ignore:
    - proto/google
# tools/generate checks against proto/released.binpb. Messages between services are not kept compatible.
breaking:
  use:
    - FILE
  ignore:
    - proto/brood/bus
    - proto/google

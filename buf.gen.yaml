# After changing proto/, run `npx buf generate` and commit what it writes.
version: v2
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-es
    out: src/etcd/client
    opt: [target=ts]

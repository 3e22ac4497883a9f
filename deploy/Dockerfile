FROM golang:1.26.8-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/brood ./cmd/brood

# Agents' commands and MCP servers run in this image. BROOD_PACKAGES names more of Alpine's packages for them.
FROM alpine:3.22.1
ARG BROOD_PACKAGES
RUN apk add --no-cache bash git curl python3 py3-pip nodejs npm $BROOD_PACKAGES \
 && adduser -D -u 10790 brood \
 && install -d -o brood -g brood -m 700 /var/lib/brood /var/cache/brood /workspaces \
 && install -d -o brood -g brood -m 755 /secrets
COPY --from=build /out/brood /usr/local/bin/brood
COPY deploy/make-secrets /usr/local/bin/make-secrets
USER brood
WORKDIR /home/brood
ENTRYPOINT ["brood"]

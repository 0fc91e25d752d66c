# shellcheck shell=bash disable=SC2154
apt_install shellcheck
[ -x "$cache/bin/golangci-lint" ] || GOBIN=$cache/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0

runtime: go
requiredPulumiVersion: ">=3.252.0"

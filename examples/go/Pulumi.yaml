name: eksroll-go
description: A node group that is replaced without an outage, and a workload on it.
runtime: go

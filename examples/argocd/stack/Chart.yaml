apiVersion: v2
name: acme-stack
description: One Application for the gate, one for each release in bundle.yaml, and one for the writer
# The stack's version.
version: 3.0.0

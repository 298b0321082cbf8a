apiVersion: v2
name: headrace
description: A telemetry pipeline for plants, buildings and farms that loses nothing in silence
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"

apiVersion: v2
name: oxycline
description: Streaming forecasts of water temperature and oxygen for fish farms, coasts and rivers
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
keywords: [aquaculture, kafka, oxygen, water-quality]
annotations:
  licenses: Apache-2.0

apiVersion: v2
name: calmon
description: Tells you when your models' probabilities stop being true.
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"

"""The Kubernetes API, as raw JSON: the typed client takes a second to import."""

"""Model bundles: the manifest, and the only use of onnxruntime."""

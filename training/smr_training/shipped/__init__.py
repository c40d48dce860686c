"""One module for each family of shipped models. Each has `build(models_dir)`."""

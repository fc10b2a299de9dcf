"""Models inside archives: MediaPipe's bundles, and the zip and tar.gz files of model hubs."""

"""The scripts in ci/: tools, the local cluster, images, the test run and the demo."""

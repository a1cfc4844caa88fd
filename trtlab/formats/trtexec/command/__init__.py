"""trtexec's command line: read as arguments of `trtlab.explore`, and written for a build."""

"""Cassettes: a file for the layout of each recorder in the VCR family, and `read` to pick one."""

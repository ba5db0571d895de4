"""JSON as models write it: lossless repair, and parsing while it arrives."""

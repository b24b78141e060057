"""Readers of annotation and result files. Each error names the file, the record and the cause."""

"""Cryptographic primitives without I/O. Hazardous: call a job instead."""

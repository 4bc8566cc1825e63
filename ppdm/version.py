"""The release number, which parties compare before a job."""

VERSION = "0.1.0"

"""The release number, which parties compare before a job."""

VERSION = "0.2.0.dev0"
